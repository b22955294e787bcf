package follow

import (
	"context"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/preview"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

type previewFlags struct {
	on bool
	// child makes this the process of one preview.
	child bool
}

func (f *previewFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.on, "previews", true, "with a forge, put the plan of each pull request in a comment")
	flags.BoolVar(&f.child, "plan-preview", false, "")
	_ = flags.MarkHidden("plan-preview")
}

func (s *server) addPreviews() {
	o := s.options
	if s.forge == nil || !s.previews.on || o.Mirror.Tags != nil {
		return
	}
	p := &preview.Previewer{
		Forge: s.forge, Mirror: o.Mirror, Path: o.Path, Dir: o.Dir, Interval: o.Interval, Changed: s.pullsChanged, Log: o.Log,
		Trusted: s.follower.Trusted, Lease: s.follower.Lease,
		Command: []string{os.Args[0], "follow", "--plan-preview", "-"}, Environment: os.Environ(),
		Connect: func(c stackfile.Cluster) (*rest.Config, error) {
			kubeconfig, err := s.Cluster.ReadKubeconfig()
			if err != nil {
				return nil, err
			}
			return s.Cluster.ConfigFor(kubeconfig, c)
		},
	}
	s.leads = append(s.leads, p.Run)
	// A new commit makes every preview stale.
	var last atomic.Value
	s.reports = append(s.reports, func(e follow.Event) {
		if last.Swap(e.Commit.ID) != e.Commit.ID {
			s.lookAtPulls()
		}
	})
}

func planPreview(ctx context.Context, env *command.Env) error {
	return preview.Plan(ctx, env.In, os.Stdout, func(d *deploy.Deployment, plan *deploy.Plan, err error, room int) string {
		var text strings.Builder
		own := env.Sub(env.In, term.NewPlainWriter(&text), env.Log)
		own.Output = "markdown"
		(&view.Printer{Env: own, Deployment: d, Room: room}).Plan(plan, err)
		return text.String()
	})
}
