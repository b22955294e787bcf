//go:build !unix

package procgroup

import "os/exec"

// Run can end only the program itself where there are no process groups.
func Run(cmd *exec.Cmd) error { return cmd.Run() }

// GiveWay does nothing on this system.
func GiveWay() {}
