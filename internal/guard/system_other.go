//go:build !linux && !darwin

package guard

import (
	"errors"
	"os"
	"runtime"
	"time"
)

var errUnsupported = errors.New("a command cannot be stopped safely on " + runtime.GOOS + "; use Linux, macOS or WSL 2")

// Process cannot be made on this system.
type Process struct{}

// Prepare refuses.
func Prepare(Options) (*Process, error) { return nil, errUnsupported }

// Watch refuses.
func Watch([]string) error { return errUnsupported }

func (*Process) Start(...string) error             { return errUnsupported }
func (*Process) SetDeadline(time.Time, bool) error { return errUnsupported }
func (*Process) Interrupted() <-chan os.Signal     { return nil }
func (*Process) Stop()                             {}
func (*Process) Close()                            {}
func (*Process) Done() <-chan struct{}             { return nil }
func (*Process) Wait() (Exit, error)               { return Exit{}, errUnsupported }
