//go:build unix

package probe

import (
	"os/exec"
	"syscall"
)

// runGroup runs cmd as the leader of a process group, and ends the group with
// it. A script's port-forward would otherwise pile up, one for each interval.
func runGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	killGroup := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Cancel = func() error {
		// The leader goes first, so that it cannot outlive its children and
		// exit with 0.
		defer killGroup()
		return cmd.Process.Kill()
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer killGroup()
	return cmd.Wait()
}
