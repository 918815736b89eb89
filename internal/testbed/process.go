package testbed

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// startTimeout allows for a JVM that has a twentieth of a core while other suites run.
	startTimeout = 10 * time.Minute
	logTailLines = 60
)

// A Process is a server that can be stopped and started again on the same ports
// and data. One goroutine at a time may use it.
type Process struct {
	name    string
	dir     string
	workDir string // dir, if empty
	argv    []string
	env     []string            // added to our own
	user    *syscall.Credential // nil for our own
	// forks says that the server is a child of the command, and is killed with it.
	forks bool
	ready func(context.Context) error
	// container, if set, replaces workDir, env and user.
	container *Container

	cmd     *exec.Cmd
	exited  chan struct{} // closed once cmd is reaped
	startup time.Duration
}

// Start launches the process and returns once it serves requests.
func (p *Process) Start(ctx context.Context) error {
	if p.Running() {
		return fmt.Errorf("%s is already running", p.name)
	}
	launched := time.Now()
	if err := p.launch(); err != nil {
		return fmt.Errorf("launch %s: %w", p.name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := WaitFor(ctx, func() error {
		if !p.Running() {
			return Permanent(fmt.Errorf("ended with %v", p.cmd.ProcessState))
		}
		return p.ready(ctx)
	})
	if err != nil {
		p.Kill()
		return fmt.Errorf("start %s: %w\n%s", p.name, err, p.LogTail())
	}
	p.startup = time.Since(launched)
	return nil
}

func (p *Process) launch() error {
	log, err := os.OpenFile(p.LogPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(p.argv[0], p.argv[1:]...) //nolint:noctx // It outlives the call that starts it.
	cmd.Dir = cmp.Or(p.workDir, p.dir)
	cmd.Env = append(append(cmd.Environ(), p.raceDetectorOptions()), p.env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.user, Setpgid: p.forks}
	dieWithParent(cmd.SysProcAttr)
	if p.container != nil {
		p.container.confine(cmd)
	}

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// To the kernel the parent is the forking thread, so that thread has to outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	return nil
}

// Kill sends SIGKILL, if the process is running, and waits for it to end.
func (p *Process) Kill() {
	if p.Running() {
		if p.forks {
			_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
		}
		_ = p.cmd.Process.Kill() // Fails only if it has just ended.
		<-p.exited
	}
}

// Terminate sends SIGTERM and returns the exit code, which is -1 if the signal
// itself ended the process.
func (p *Process) Terminate(ctx context.Context) (int, error) {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return 0, err
	}
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s outlived SIGTERM: %w", p.name, ctx.Err())
	}
}

// Restart is [Process.Kill] and then [Process.Start].
func (p *Process) Restart(ctx context.Context) error {
	p.Kill()
	return p.Start(ctx)
}

// Signal sends a signal, such as SIGSTOP to make a zombie of a worker.
func (p *Process) Signal(signal syscall.Signal) error {
	if !p.Running() {
		return fmt.Errorf("signal %s: it has ended with %v", p.name, p.cmd.ProcessState)
	}
	if err := p.cmd.Process.Signal(signal); err != nil {
		return fmt.Errorf("signal %s: %w", p.name, err)
	}
	return nil
}

// Running reports whether the process has been launched and has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// PID is the process ID of the latest launch.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// StartupTime is how long the latest launch took to serve requests.
func (p *Process) StartupTime() time.Duration { return p.startup }

// Dir is the process's own folder.
func (p *Process) Dir() string { return p.dir }

// LogPath is the file that collects the output of every launch.
func (p *Process) LogPath() string { return filepath.Join(p.dir, p.name+".log") }

// LogTail returns the end of the log, for failure messages.
func (p *Process) LogTail() string {
	log, err := os.ReadFile(p.LogPath())
	if err != nil {
		return err.Error()
	}
	lines := strings.SplitAfter(string(log), "\n")
	return "end of " + p.LogPath() + ":\n" + strings.Join(lines[max(0, len(lines)-logTailLines):], "")
}
