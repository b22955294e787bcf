// Package follow has the commands that follow a Git repository.
package follow

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/drift"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// minInterval keeps a slip from flooding a forge.
const minInterval = 100 * time.Millisecond

// A server is one run of follow. Each of its parts has a file, which adds its flags and wires it in.
type server struct {
	*command.Env
	opener     *releases.Opener
	repository repositoryFlags
	forgeFlags forgeFlags
	options    follow.Options
	follower   *follow.Follower
	// mux is served at listen, if that is set.
	mux      *http.ServeMux
	listen   listenFlags
	notify   notifyFlags
	previews previewFlags
	// inCluster is the context of the pod's service account.
	inCluster string
	// reports are each told of every event, and leads run while this replica is the leader.
	reports []func(follow.Event)
	leads   []func(context.Context)
	// drifts are each told of every finding of drift, by the leader. They must not block.
	drifts []func(drift.Report)
	keeper drift.Keeper
	// forge is nil without one. pullsChanged holds one hint to list its pull requests again.
	forge        forge.Forge
	pullsChanged chan struct{}
}

// Command returns follow.
func Command(env *command.Env) *cobra.Command {
	_, cmd := newServer(env)
	return cmd
}

func newServer(env *command.Env) (*server, *cobra.Command) {
	s := &server{Env: env, mux: http.NewServeMux(), pullsChanged: make(chan struct{}, 1)}
	cmd := command.Verb("follow URL", "Apply each commit of a Git branch to a stack, everywhere or nowhere",
		"follow https://git.example.com/acme/platform.git\nfollow git@git.example.com:acme/platform.git --stack prod/lockstep.yaml",
		func(ctx context.Context, args []string) error { return s.run(ctx, args[0]) })
	cmd.Long = `Follow runs until it is stopped, and applies each new commit to the stack whose file the
repository has. A commit that fails is reverted in every cluster, and is not tried again.
A person's rollback holds until the next commit. Run several for one stack, and a Lease
at its home elects the one that acts.`
	s.opener = releases.NewOpener(env, cmd)
	flags := cmd.Flags()
	flags.StringVar(&s.options.Path, "stack", stackfile.DefaultPath, "the stack's file, from the top of the repository")
	flags.DurationVar(&s.options.Interval, "interval", time.Minute, "time between polls of the repository")
	flags.StringVar(&s.inCluster, "in-cluster-context", "",
		"in a pod, the context that its service account gets (default: in-cluster, if there is no kubeconfig)")
	s.listen.add(flags)
	s.notify.add(flags)
	s.repository.add(flags)
	s.forgeFlags.add(flags)
	s.previews.add(flags)
	return s, cmd
}

func (s *server) checkFlags() error {
	o := &s.options
	if !filepath.IsLocal(o.Path) {
		return errors.New("--stack is a path within the repository, such as prod/lockstep.yaml")
	} else if o.Interval < minInterval {
		return errors.New("--interval must be at least " + minInterval.String())
	}
	return nil
}

func (s *server) run(ctx context.Context, url string) (err error) {
	if s.previews.child {
		return planPreview(ctx, s.Env)
	}
	o := &s.options
	if err := s.checkFlags(); err != nil {
		return err
	}
	if o.Dir, err = os.MkdirTemp("", "lockstep-follow-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(o.Dir) }()
	if err := s.findClusters(o.Dir); err != nil {
		return err
	}
	if o.Mirror, err = s.repository.mirror(url, o.Dir); err != nil {
		return err
	}
	o.Log = s.Logger()
	o.Identity, o.LeaseDuration = command.Actor()+"/"+strings.ToLower(rand.Text()[:6]), s.opener.Options().LockTTL
	o.Open = func(ctx context.Context, path string, needSources bool, unlisted *stackfile.Cluster) (*deploy.Deployment, error) {
		return s.opener.Open(ctx, path, filepath.ToSlash(o.Path), needSources, unlisted)
	}
	o.Hub = s.Queue
	o.Loader = func() *source.Loader {
		return source.NewLoader(func() io.Reader { return strings.NewReader("") }, func(warning string) { o.Log.Warn(warning) })
	}
	startForge, err := s.addForge(ctx)
	if err != nil {
		return err
	}
	o.Report, o.Lead = s.report, s.lead
	s.keepDrift()
	s.follower = follow.New(*o)
	o.Log.Info("following", "repository", o.Mirror.String(), "stack", o.Path)
	s.addPreviews()
	stop, err := s.startServing()
	if err != nil {
		return err
	}
	defer stop()
	stopForge := startForge()
	defer stopForge()
	s.follower.Run(ctx)
	return nil
}

func (s *server) report(e follow.Event) {
	level, attributes := slog.LevelInfo, []any{"commit", e.Commit.Short(), "author", e.Commit.Author}
	if e.State == following.Refused || e.State == following.Reverted || e.State == following.Halted {
		level = slog.LevelWarn
	}
	if e.Revision != 0 {
		attributes = append(attributes, "revision", e.Revision)
	}
	if e.Cause != "" {
		attributes = append(attributes, "cause", e.Cause)
	}
	s.options.Log.Log(context.Background(), level, string(e.State), attributes...)
	for _, report := range s.reports {
		report(e)
	}
}

func (s *server) lead(ctx context.Context) {
	var running sync.WaitGroup
	for _, lead := range s.leads {
		running.Go(func() { lead(ctx) })
	}
	running.Wait()
}
