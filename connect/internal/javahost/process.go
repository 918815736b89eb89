package javahost

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lockstep/lockstep/connect/internal/retry"
)

const (
	// protocolVersion is that of Main.java.
	protocolVersion = 2
	pingInterval    = 500 * time.Millisecond
	// outOfMemoryStatus is what -XX:+ExitOnOutOfMemoryError exits with.
	outOfMemoryStatus = 3
)

// process is one life of the host.
type process struct {
	link
	host    *Host
	options Options
	// end kills it, with a cause that its users are given.
	end context.CancelCauseFunc
	// ready is closed once it has found its plugins, and exited once it is gone.
	ready, exited chan struct{}
	// worker is the config that it was last sent.
	worker atomic.Pointer[Worker]
	runs   sync.Map

	// The host's lock guards the rest.
	users            int
	usedAt, exitedAt time.Time
}

func newProcess(h *Host, options Options) *process {
	p := &process{host: h, options: options, ready: make(chan struct{}), exited: make(chan struct{})}
	p.alive, p.end = context.WithCancelCause(context.Background())
	return p
}

func (p *process) wasReady() bool {
	select {
	case <-p.ready:
		return true
	default:
		return false
	}
}

// live runs the process until it ends. Its predecessor, which may be nil, is gone first, and with it all of its tasks.
func (p *process) live(predecessor *process) {
	defer close(p.exited)
	if predecessor != nil {
		<-predecessor.exited
		_ = retry.Sleep(p.alive, time.Until(predecessor.exitedAt.Add(restartPause))) // run sees the cancellation.
	}
	p.end(p.run())
	if cause := context.Cause(p.alive); errors.Is(cause, errIdle) {
		p.host.log.own().Info("stopped the Java host, since nothing uses it")
	} else if !errors.Is(cause, errClosed) {
		p.host.log.own().Error("lost the Java host", "error", cause)
	}
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	p.exitedAt = time.Now()
}

func (p *process) run() error {
	cmd, err := p.host.command(&p.options)
	if err != nil || p.alive.Err() != nil {
		return err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return fmt.Errorf("start the Java host: %w", err)
	}
	defer ours.Close()
	output := p.host.log.capture()
	p.conn, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = ours, theirs, output, output, time.Second

	// The kernel kills the child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = cmd.Start()
	if _ = theirs.Close(); err != nil {
		return fmt.Errorf("start the Java host: %w", err)
	}
	defer context.AfterFunc(p.alive, func() { _ = cmd.Process.Kill() })()
	p.host.log.own().Info("started the Java host", "pid", cmd.Process.Pid)

	var helpers sync.WaitGroup
	helpers.Go(func() {
		if err := p.read(p.answer); errors.Is(err, errMalformed) {
			p.end(err)
		}
	})
	helpers.Go(p.open)
	helpers.Go(p.watch)
	_ = cmd.Wait() // Its state tells.
	p.end(explainExit(cmd, output.last()))
	_ = ours.Close()
	helpers.Wait()
	return nil
}

// socketPair returns the ends of a connection that has no address, so that no other process can reach it.
func socketPair() (ours net.Conn, theirs *os.File, _ error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(pair[0]), "java-host"), os.NewFile(uintptr(pair[1]), "worker")
	defer file.Close()
	if ours, err = net.FileConn(file); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

func explainExit(cmd *exec.Cmd, lastWords string) error {
	switch {
	case cmd.ProcessState.ExitCode() == outOfMemoryStatus:
		return fmt.Errorf("the Java host ran out of memory; see %s. %s", keyHeap, lastWords)
	case lastWords == "":
		return fmt.Errorf("the Java host ended with %v", cmd.ProcessState)
	}
	return fmt.Errorf("the Java host, run by %s, ended with %v. It last wrote: %s", cmd.Path, cmd.ProcessState, lastWords)
}

// open has the process find its plugins.
func (p *process) open() {
	var listing Listing
	err := p.call(p.alive, "open", map[string]any{"protocol": protocolVersion, "props": p.options.scanProps(), "levels": p.host.log.javaLevels()}, &listing)
	if refusal, ok := errors.AsType[*Error](err); ok {
		p.end(fmt.Errorf("the Java host could not start: %w", refusal))
	}
	if err != nil {
		return
	}
	if p.host.listing.Swap(&listing) == nil {
		for _, problem := range listing.Problems {
			p.host.log.own().Warn("passed over a Java plugin", "reason", problem)
		}
	}
	close(p.ready)
}

// watch ends a process that is idle or does not answer. It counts ticks and not
// time, so that a worker which was frozen itself does not blame the host.
func (p *process) watch() {
	var pinger sync.WaitGroup
	defer pinger.Wait()
	var unanswered atomic.Int64
	pinger.Go(func() {
		levels := p.host.log.javaLevels()
		for retry.Sleep(p.alive, pingInterval) == nil && p.call(p.alive, "ping", nil, nil) == nil {
			unanswered.Store(0)
			if now := p.host.log.javaLevels(); p.wasReady() && !maps.Equal(now, levels) && p.call(p.alive, "levels", map[string]any{"levels": now}, nil) == nil {
				levels = now
			}
		}
	})
	for retry.Sleep(p.alive, pingInterval) == nil {
		if time.Duration(unanswered.Add(1)-1)*pingInterval > p.options.timeout {
			p.end(fmt.Errorf("the Java host was killed, since it gave no answer for %s (%v)", keyTimeout, p.options.timeout))
		}
		p.host.endIfIdle(p)
	}
}

// answer serves a call from the host.
func (p *process) answer(method string, body []byte) (any, error) {
	switch method {
	case "log":
		return handle(body, p.host.log.write)
	case "event":
		return handle(body, p.takeEvent)
	case "beforeClaim", "afterClaim":
		return handle(body, func(id int32) (any, error) { return nil, p.claim(id, method) })
	case "getOffsets":
		return handle(body, p.getOffsets)
	case "putOffsets":
		return handle(body, p.putOffsets)
	case "listOffsets":
		return handle(body, p.listOffsets)
	}
	return nil, fmt.Errorf("the worker has no call %q", method)
}
