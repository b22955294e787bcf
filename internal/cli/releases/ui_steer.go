package releases

import (
	"context"
	"os"
	"sync"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// steerer opens and runs the deployments of `lockstep ui --steer`.
type steerer struct {
	app *commands
	// ctx is the process's, since the work outlasts a request.
	ctx   context.Context
	flags changeFlags
	// work is shared by the orders under way, and taken whole to wait for them.
	work sync.RWMutex
}

// wait is for the end of the process, and lets no more work start.
func (s *steerer) wait() { s.work.Lock() }

// open reads the kubeconfig and the file anew, since either may have changed.
func (s *steerer) open(ctx context.Context, o steer.Order) (*deploy.Deployment, error) {
	kubeconfig, err := s.app.Cluster.ReadKubeconfig()
	if err != nil {
		return nil, err
	}
	file, err := s.file(ctx, kubeconfig, o)
	if err != nil {
		return nil, err
	} else if o.Stack {
		return s.app.onStack(kubeconfig, file, &s.flags)
	}
	d, err := s.app.onFleet(kubeconfig, file, o.Namespace, o.Name, &s.flags)
	if err == nil && o.Alone {
		d.File = nil
	}
	return d, err
}

// file is the console's own if that is for what the order steers, and otherwise one with the clusters that the page has.
func (s *steerer) file(ctx context.Context, kubeconfig *api.Config, o steer.Order) (*stackfile.File, error) {
	if !o.Stack && !o.Alone && s.app.Cluster.Fleet != "" {
		return s.app.ReadFleet(kubeconfig)
	} else if o.Stack && s.app.stack.path != "" && !o.Freezes() {
		file, err := s.app.uiFile(ctx, kubeconfig)
		if err != nil || file.Stack.Name == o.Name && file.Stack.Namespace == o.Namespace {
			return file, err
		}
	}
	file, err := command.FleetOf(o.Clusters, kubeconfig)
	if err == nil && o.Stack {
		// The ledger names the members.
		file.Stack = &stackfile.Stack{Name: o.Name, Namespace: o.Namespace}
	}
	return file, err
}

// run logs the work of an order, and keeps the process alive for it.
func (s *steerer) run(d *deploy.Deployment, work steer.Work) error {
	s.work.RLock()
	defer s.work.RUnlock()
	log := term.NewPlainWriter(os.Stderr)
	printer := view.Printer{Env: &command.Env{Out: log, Log: log, Cluster: s.app.Cluster}, Deployment: d, HideNotes: true, Yes: true}
	err := context.Cause(s.ctx)
	if err == nil {
		err = printer.Change(s.ctx, work)
	}
	if err != nil {
		log.Line(term.Red, "%s %s/%s: %v", map[bool]string{false: "Release", true: "Stack"}[d.Stack != nil], d.Namespace, d.Name, err)
	}
	return err
}
