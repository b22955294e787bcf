//go:build unix

package child

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// Supported reports whether Start can work on this system.
const Supported = true

// A group is a process group, led by a shell that kills it when its input ends.
// Only this process holds that pipe, so even SIGKILL closes it. That reaches
// what the parent-death signal does not: grandchildren, and macOS. And since the
// group is killed from inside, no signal can reach a recycled process ID.
type group struct {
	leader *exec.Cmd
	input  io.Closer
}

func newGroup() (*group, error) {
	leader := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r _; kill -s KILL 0`)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	leader.Dir = "/"
	input, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, fmt.Errorf("start a process group: %w", err)
	}
	return &group{leader: leader, input: input}, nil
}

func (g *group) enrol(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	dieWithParent(cmd.SysProcAttr)
}

func (g *group) close() {
	_ = g.input.Close()
	_ = g.leader.Wait() // It always dies of its own signal.
}

// Detach makes cmd outlive this process and its terminal.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
}

// Withhold keeps an inherited file descriptor from this process's children.
func Withhold(fd int) { syscall.CloseOnExec(fd) }
