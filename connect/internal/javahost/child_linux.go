package javahost

import "syscall"

// childAttributes has the kernel kill even a frozen host when its worker dies. In a group
// of its own, the host does not get a terminal's interrupt before the worker has stopped its tasks.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
