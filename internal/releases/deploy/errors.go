package deploy

import (
	"errors"
	"fmt"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// fewNames is how many clusters or objects an error names.
const fewNames = 8

var errOneCluster = errors.New("this works on one cluster at a time")

// history is the remedy that shows the release's revisions.
func (d *Deployment) history() remedy.Remedy {
	if d.Stack != nil {
		return remedy.Remedy{Action: remedy.StackHistory}
	}
	return remedy.Remedy{Action: remedy.History, Release: d.Name, Namespace: d.Namespace}
}

// lacks gives such as "release shop has no earlier fleet revision".
func (d *Deployment) lacks(adjective string) string {
	if d.Stack != nil {
		return fmt.Sprintf("stack %s has no %srevision", d.Name, adjective)
	}
	return fmt.Sprintf("release %s has no %sfleet revision", d.Name, adjective)
}

// errorf words the remedies among its arguments as the options say.
func (d *Deployment) errorf(format string, args ...any) error {
	return d.Options.Wording.Errorf(format, args...)
}

// ApprovalError refuses an approval that may have been meant for something else.
type ApprovalError struct {
	reason string
	Fleet  *Fleet
	// Wave is the one that waits. It is empty if the approval named another revision.
	Wave string
}

func (e *ApprovalError) Error() string { return "nothing was approved: " + e.reason }

// Describe gives such as "fleet revision 4 (upgrade by ada@laptop, 2026-01-31 09:00:00)".
func Describe(r *releases.Revision) string {
	if r.Followed {
		return fmt.Sprintf("%s (commit %s by %.60s, %.100q)", r.Title(), r.Commit.Short(), r.Commit.Author, r.Commit.Subject)
	}
	return fmt.Sprintf("%s (%s by %s, %s)", r.Title(), r.Description, r.Actor, r.StartedAt.Local().Format(time.DateTime))
}

// WavesError refuses a saved plan that was made for these waves, which are not the fleet's.
type WavesError struct{ Waves []Wave }

func (e *WavesError) Error() string { return "the plan was made for other clusters or waves" }

// advised adds the remedy to an error of the public core, which knows of none.
func (d *Deployment) advised(err error) error {
	if errors.Is(err, release.ErrDetachWouldPrune) {
		return d.errorf("%w; %s", err, remedy.AwaitHealth)
	}
	return err
}
