package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// Env is what the commands of one run share: its streams, and the global flags.
type Env struct {
	In       io.Reader
	Out, Log *term.Writer
	// Abandon is closed by a second interrupt.
	Abandon <-chan struct{}

	Output string
	// Printed is set once a JSON result is out, so that an error adds no second.
	Printed bool
	Cluster ClusterFlags
	// TakesTargets says that the running command accepts --target.
	TakesTargets bool
	// Args is the command line, and Only is the one cluster of its fleet that this
	// run of it is for.
	Args []string
	Only *stackfile.Cluster
	// Root builds the command tree for a run.
	Root func(*Env) *cobra.Command
	// running ends when the run is interrupted.
	running context.Context
	// badKubeconfig is an error that KubeconfigIfNeeded has put off.
	badKubeconfig error
	queue         *queue.Client
}

// Exit statuses.
const (
	ExitFailure   = 1
	ExitDifferent = 2
)

// jsonFlag finds -o json where a bad flag before it has stopped the parser.
var jsonFlag = regexp.MustCompile(`(^| )(-o[ =]?|--output[ =])json( |$)`)

// ExitStatus ends a command that has nothing more to say.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// ErrDifferent ends a command that was asked to report differences by its status.
const ErrDifferent = ExitStatus(ExitDifferent)

func (a *Env) Run(ctx context.Context, args []string) int {
	err := a.Execute(ctx, args)
	err = a.Cluster.Typed().Wording().Error(err)
	// A reader that has seen enough, such as head, is no failure.
	if err == nil && a.Out.Err() != nil && !errors.Is(a.Out.Err(), syscall.EPIPE) {
		err = fmt.Errorf("write the result: %w", a.Out.Err())
	}
	switch status, bare := errors.AsType[ExitStatus](err); {
	case err == nil:
		return 0
	case bare:
		return int(status)
	case !a.Printed && (a.WantsJSON() || jsonFlag.MatchString(strings.Join(args, " "))):
		a.PrintJSON(FailureOf(err))
	}
	a.Log.Line(term.Red, "Error: %s", strings.ReplaceAll(err.Error(), "\n", "\n       "))
	return ExitFailure
}

func (a *Env) Execute(ctx context.Context, args []string) error {
	a.Args, a.running = args, ctx
	root := a.Root(a)
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

var ErrInterrupted = errors.New("interrupted")

// Sub prepares the run of another command line, in this process.
func (a *Env) Sub(in io.Reader, out, log *term.Writer) *Env {
	return &Env{In: in, Out: out, Log: log, Abandon: a.Abandon, Root: a.Root}
}
