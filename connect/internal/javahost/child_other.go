//go:build !linux

package javahost

import "syscall"

// childAttributes keeps a terminal's interrupt from the host. It ends itself when its socket closes.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
