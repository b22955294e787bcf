package child

import "syscall"

// dieWithParent covers the case in which the group's leader is killed too.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
