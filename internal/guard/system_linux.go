package guard

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// clockID goes on counting while the machine sleeps.
const clockID = unix.CLOCK_BOOTTIME

// adopt makes this process the parent of the command's orphans, and ties the
// command's life to the calling thread.
func adopt(attr *syscall.SysProcAttr) error {
	attr.Pdeathsig = syscall.SIGKILL
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// children finds the orphans that have left the command's group, among others.
func children() (pids []int) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
