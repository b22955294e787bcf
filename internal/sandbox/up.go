package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/child"
)

// Up and its supervisor talk in two ways. Up's options go down in an environment
// variable, so the two cannot disagree about the folder. Reports come back on an
// inherited pipe, which works even if the supervisor fails at its first step.
const (
	orderVariable = "LOCKSTEP_SANDBOX_ORDER"
	reportFD      = 3
)

type order struct {
	Dir      string
	Clusters []string
}

// A report has Progress, or else is the last: Ready, or an Error.
type report struct {
	Progress string `json:",omitempty"`
	Ready    bool   `json:",omitempty"`
	Error    string `json:",omitempty"`
	Running  bool   `json:",omitempty"` // the error is ErrRunning
}

// Up starts a sandbox that outlives this process, and returns the path of its
// kubeconfig when it is ready. It runs the command line supervisor, detached,
// which must call Serve; o.Dir and o.Clusters reach that call by themselves. If
// ctx ends first, the sandbox is stopped.
func Up(ctx context.Context, o Options, supervisor []string) (kubeconfig string, err error) {
	if o, err = o.complete(); err != nil {
		return "", err
	}
	if len(supervisor) == 0 {
		return "", errors.New("no command was given to supervise the sandbox")
	}
	f, err := folderAt(o.Dir)
	if err != nil {
		return "", err
	}
	if f.answers(ctx) {
		return "", f.errRunning()
	}
	if err := f.mark(); err != nil {
		return "", err
	}
	if err := f.supervise(ctx, o, supervisor); err != nil {
		// If the lock is held, the files are another sandbox's.
		if locked, _ := f.tryLock(); locked {
			err = errors.Join(err, f.remove())
		}
		return "", err
	}
	return f.kubeconfig(), nil
}

// supervise returns an error only once the supervisor has exited.
func (f *folder) supervise(ctx context.Context, o Options, argv []string) error {
	cmd, reports, err := f.spawn(argv, order{f.path, o.Clusters})
	if err != nil {
		return fmt.Errorf("start the sandbox's supervisor: %w", err)
	}
	defer func() { _ = reports.Close() }()
	keep := context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	defer keep()

	var last report
	for in := json.NewDecoder(reports); ; o.Progress(last.Progress) {
		if last = (report{}); in.Decode(&last) != nil || last.Progress == "" {
			break
		}
	}
	if last.Ready && keep() {
		go func() { _ = cmd.Wait() }() // A long-lived caller is left no zombie.
		return nil
	}
	_ = cmd.Wait() // The report, or else the log, says more.
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("start the sandbox: %w", context.Cause(ctx))
	case last.Running:
		return f.errRunning()
	case last.Error != "":
		return errors.New(last.Error)
	}
	return fmt.Errorf("the sandbox's supervisor ended before it was ready (%s); its log ends:\n%s", cmd.ProcessState, child.Tail(f.log()))
}

func (f *folder) spawn(argv []string, o order) (cmd *exec.Cmd, reports *os.File, err error) {
	encoded, err := json.Marshal(o)
	if err != nil {
		return nil, nil, err
	}
	log, err := os.OpenFile(f.log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = log.Close() }()
	reports, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = theirs.Close() }()

	cmd = exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), orderVariable+"="+string(encoded))
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{theirs}
	child.Detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, reports.Close())
	}
	return cmd, reports, nil
}

// A reporter is the supervisor's end of the pipe. Without one, it does nothing.
type reporter struct{ pipe *os.File }

// takeOrder applies Up's options, if Up started this process.
func takeOrder(o Options) (Options, reporter) {
	var from order
	if json.Unmarshal([]byte(os.Getenv(orderVariable)), &from) != nil {
		return o, reporter{}
	}
	_ = os.Unsetenv(orderVariable)
	child.Withhold(reportFD)
	r := reporter{os.NewFile(reportFD, "reports")}

	show := o.Progress
	return Options{Dir: from.Dir, Clusters: from.Clusters, Companions: o.Companions, Progress: func(line string) {
		r.send(report{Progress: line})
		if show != nil {
			show(line)
		}
	}}, r
}

// send ignores failure: the sandbox carries on if Up is gone.
func (r reporter) send(message report) {
	if r.pipe != nil {
		_ = json.NewEncoder(r.pipe).Encode(message)
	}
}

// finish sends the last report. A second call finds the pipe closed.
func (r reporter) finish(err error) {
	if err == nil {
		r.send(report{Ready: true})
	} else {
		r.send(report{Error: err.Error(), Running: errors.Is(err, ErrRunning)})
	}
	_ = r.pipe.Close()
}
