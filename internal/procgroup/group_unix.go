//go:build unix

package procgroup

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Run runs cmd as the leader of a process group, and ends the group with it, or with this process.
// What a script leaves behind, such as a port-forward, would otherwise pile up.
func Run(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	killGroup := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Cancel = func() error {
		// The leader goes first, so that it cannot outlive its children and exit with 0.
		defer killGroup()
		return cmd.Process.Kill()
	}
	untie, err := startTied(cmd)
	if err != nil {
		return err
	}
	defer untie()
	err = cmd.Wait()
	killGroup()
	// In a pod this is process 1, which inherits the orphans.
	for {
		if _, failed := syscall.Wait4(-cmd.Process.Pid, nil, 0, nil); failed != nil && !errors.Is(failed, syscall.EINTR) {
			return err
		}
	}
}

// GiveWay has the group that this process leads get the processor, and keep its memory, only after others.
func GiveWay() {
	const niceness = 5
	_ = syscall.Setpriority(syscall.PRIO_PGRP, os.Getpid(), niceness)
	// Only Linux has this.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
}
