package controlplane

import "syscall"

// A group of its own keeps a child from the terminal's Ctrl-C, so that it can be
// stopped in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
