package command

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// OnEachCluster gives a fleet to a command that knows only one cluster, and whose
// runs do not depend on each other. The command line is run once per cluster.
func (a *Env) OnEachCluster(cmd *cobra.Command) *cobra.Command {
	for _, sub := range cmd.Commands() {
		a.OnEachCluster(sub)
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.Only != nil {
			a.Cluster = a.Cluster.For(a.Cluster.Loaded, *a.Only)
			if a.WantsJSON() {
				a.Output = "json"
			}
		} else if a.Cluster.IsFleet() && !cmd.HasSubCommands() {
			return a.runOnEach(cmd.Context(), cmd.Name() != "render" && cmd.Name() != "template", a.ReadFleet)
		}
		return run(cmd, args)
	}
	return cmd
}

// clusterRun is one cluster's run of a command.
type clusterRun struct {
	Context string          `json:"context"`
	Result  json.RawMessage `json:"result,omitempty"`
	Failure

	out, log bytes.Buffer
	err      error
}

// RunOnStack runs the command line once for each cluster of a stack. The command must be [Env.OnEachCluster]'s.
func (a *Env) RunOnStack(ctx context.Context, path string) error {
	return a.runOnEach(ctx, true, func(kubeconfig *api.Config) (*stackfile.File, error) {
		return a.ReadStack(ctx, path, kubeconfig, false)
	})
}

func (a *Env) runOnEach(ctx context.Context, connects bool, read func(*api.Config) (*stackfile.File, error)) error {
	var kubeconfig *api.Config
	// Kustomize keeps state in package variables.
	parallel := 1
	if connects {
		parallel, kubeconfig = rollout.DefaultParallel, a.KubeconfigIfNeeded()
	}
	file, err := read(kubeconfig)
	if err != nil {
		return err
	}
	runs, stdin := make([]clusterRun, len(file.Clusters)), Replayed(a.In)
	var group errgroup.Group
	group.SetLimit(parallel)
	for i := range runs {
		group.Go(func() error {
			run := &runs[i]
			one := a.Sub(stdin(), term.NewPlainWriter(&run.out), term.NewPlainWriter(&run.log))
			one.Only, one.Cluster.Loaded = &file.Clusters[i], file.Clusters[i].KubeconfigOr(kubeconfig)
			one.ShareHub(a)
			run.err = one.Execute(ctx, a.Args)
			run.Context, run.Result, run.Failure = one.Only.Context, run.out.Bytes(), FailureOf(run.err)
			return nil
		})
	}
	_ = group.Wait()
	return a.printRuns(runs)
}

func (a *Env) printRuns(runs []clusterRun) error {
	var results, logs SharedText
	var failures releases.Failures
	for i := range runs {
		run := &runs[i]
		if run.out.Len() > 0 {
			results.Add(run.Context, run.out.String())
		}
		for line := range strings.Lines(run.log.String()) {
			logs.Add(run.Context, strings.TrimSpace(line))
		}
		if run.err != nil {
			failures = append(failures, releases.Failure{Cluster: run.Context, Err: run.err})
		}
	}
	for _, line := range logs.Lines() {
		a.Log.Line(term.Plain, "%s", line)
	}
	if a.WantsJSON() {
		a.PrintJSON(runs)
	} else {
		for _, text := range results.Texts {
			a.Out.Line(term.Bold, "# %s", strings.ReplaceAll(heading(results.Clusters[text], len(runs), len(runs)), "\n", " "))
			// It was made safe for a terminal when it was first printed.
			_, _ = a.Out.Write([]byte(text))
		}
	}
	return failures.OrNil()
}

// maxStdin is just above the largest source, which refuses what is over its limit.
const maxStdin = 257 << 20

// Replayed lets standard input be read again, by each of several sources.
func Replayed(in io.Reader) func() io.Reader {
	all := sync.OnceValues(func() ([]byte, error) { return io.ReadAll(io.LimitReader(in, maxStdin)) })
	return func() io.Reader { return &lateReader{all: all} }
}

// lateReader leaves standard input alone until something reads it.
type lateReader struct {
	all  func() ([]byte, error)
	rest *bytes.Reader
}

func (r *lateReader) Read(p []byte) (int, error) {
	data, err := r.all()
	if err != nil {
		return 0, err
	} else if r.rest == nil {
		r.rest = bytes.NewReader(data)
	}
	return r.rest.Read(p)
}
