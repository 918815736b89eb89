package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// A Container is a process in an unpacked image, with the image's user and no variables but its own.
// It stands in for a container runtime as far as chroot goes: it has the machine's network, and no /proc or /dev.
type Container struct {
	Root     string
	Argv     []string
	Env      []string
	WorkDir  string
	UID, GID uint32
}

func (c Container) confine(command *exec.Cmd) {
	command.Dir, command.Env = c.WorkDir, append([]string{}, c.Env...) // Nil would mean our own.
	command.SysProcAttr.Chroot, command.SysProcAttr.Credential = c.Root, &syscall.Credential{Uid: c.UID, Gid: c.GID}
}

func needRoot() error {
	if os.Geteuid() != 0 {
		return &MissingError{What: "The right to change the root folder", Remedy: "run the tests as root"}
	}
	return nil
}

// Run runs the container to its end, and returns all that it printed.
func (c Container) Run(ctx context.Context) ([]byte, error) {
	if err := needRoot(); err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	command.SysProcAttr = &syscall.SysProcAttr{}
	c.confine(command)
	output, err := command.CombinedOutput()
	if err != nil {
		return output, fmt.Errorf("%q: %w\n%s", c.Argv, err, output)
	}
	return output, nil
}

// StartContainer runs a container whose worker listens on the HOST:PORT addr.
func (b *Bed) StartContainer(ctx context.Context, c Container, addr string) (*Worker, error) {
	if err := needRoot(); err != nil {
		return nil, err
	}
	p, err := b.newProcess("container")
	if err != nil {
		return nil, err
	}
	p.argv, p.container = c.Argv, &c
	return startWorker(ctx, p, addr)
}
