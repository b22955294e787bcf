package demo

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/lockstep-fleet/lockstep/examples"
	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/lease"
)

// examplesVariable names the kept demo's copy of the examples.
const examplesVariable = "LOCKSTEP_EXAMPLES"

// Keep starts a sandbox that stays, and sets each job going in it. One that it cannot
// finish is removed.
func Keep(ctx context.Context, a *command.Env, dir string) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if dir != "" {
		// The acts change the working folder.
		if dir, err = filepath.Abs(dir); err != nil {
			return err
		}
	}
	if err := introduce(a, fleetClusters); err != nil {
		return err
	}
	options := sandbox.Options{Dir: dir, Clusters: fleetClusters, Progress: func(line string) { a.Log.Line(term.Faint, "%s", line) }}
	kubeconfig, err := sandbox.Up(ctx, options, []string{self, "sandbox", "serve", "--demo"})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, sandbox.Down(context.WithoutCancel(ctx), dir))
		}
	}()
	env, err := sandbox.Env(dir)
	if err != nil {
		return err
	} else if err := export(env); err != nil {
		return err
	}
	a.Out.Line(term.Plain, "A hub, three operators, a worker and five daemons are running. The daemons' hosts are\n"+
		"simulated, and the seats' harness is scripted: no model is called.")
	if err := (stage{a, kubeconfig}).setGoing(ctx, env[examplesVariable]); err != nil {
		return err
	}
	sayWhatIsKept(a, env, dir)
	return nil
}

// StartKept starts, in the sandbox's supervisor, all that a kept demo leaves running.
func StartKept(ctx context.Context, a *command.Env, box *sandbox.Sandbox, dir string) (env map[string]string, _ func(), err error) {
	var stops []func()
	stop := func() {
		for _, next := range slices.Backward(stops) {
			next()
		}
	}
	defer func() {
		if err != nil {
			stop()
		}
	}()
	s, sources := stage{a, box.Kubeconfig()}, filepath.Join(dir, "examples")
	self, err := offerSelf(dir)
	if err != nil {
		return nil, nil, err
	} else if err := os.CopyFS(sources, examples.Files); err != nil {
		return nil, nil, err
	}
	local, err := StartHub(ctx, box, dir, slog.New(slog.NewTextHandler(a.Log, nil)))
	if err != nil {
		return nil, nil, err
	}
	stops = append(stops, local.Stop)
	if err := export(local.Env); err != nil {
		return nil, nil, err
	}
	worker, err := s.startWorker(self, dir, fleetClusters...)
	if err != nil {
		return nil, nil, err
	}
	all, err := s.startHosts(ctx, box, self, dir)
	stops = append(stops, worker.Kill, func() { stopHosts(all) })
	if err != nil {
		return nil, nil, err
	}
	all[hostCount-1].HangAtNextReboot()
	local.Env[examplesVariable] = sources
	return local.Env, stop, nil
}

// setGoing leaves each job with a history, and most with something for a person to decide.
func (s stage) setGoing(ctx context.Context, sources string) error {
	chapter := func(title, example string) act {
		return func(context.Context) error {
			s.Out.Line(term.Bold, "\n== %s ==", title)
			return os.Chdir(filepath.Join(sources, example))
		}
	}
	holds := func(cluster string) act {
		return s.awaitTicker("the workload to run in "+cluster, func(found lease.Lease) bool { return found.Holder == cluster && found.Ready })
	}
	const waves = `--space edge --wave "canary:target = 'east'" --wave rest`
	return play(ctx,
		// Machines come first, so that their drains move none of the pods that really run.
		chapter("Machines", "machines"),
		s.run(releaseWeb),
		s.step("Let two hosts be down at once, but only one in each zone.", "apply budget ../kept/budget.yaml -n web"),
		s.step("Reboot four of them. Each is drained first.", "machine reboot host-1 host-2 host-3 host-4"),
		s.loseHost(),

		chapter("Releases", "platform"),
		s.installAndFail,

		chapter("Leases", "failover"),
		s.handOver(holds),

		chapter("Units", "kept"),
		s.shows("target list", "north"),
		s.step("Keep a gateway for each cluster in the hub, and make them live.", "space create edge"),
		s.step("", "unit create edge/gateway-east gateway.yaml --target east"),
		s.step("", "unit clone edge/gateway-east edge/gateway-west --target west"),
		s.step("", "unit clone edge/gateway-east edge/gateway-north --target north"),
		s.step("", "rollout start --name gateway-v1 "+waves),
		s.step("Change them all at once.", "function run set-image gateway gateway:v2 --space edge"),
		s.step("Roll that out as far as its canary. The rest waits for you.", "rollout start --name gateway-v2 "+waves+" --approval rest"),

		chapter("Seats", "seats"),
		s.propose,
		s.step("", "space update prod --drift-interval 1m"))
}

func sayWhatIsKept(a *command.Env, env map[string]string, dir string) {
	if dir != "" {
		dir = " --dir " + prose.ShellWord(dir)
	}
	a.Out.Line(term.Bold, "\nAll five jobs are running, and stay so.")
	a.Out.Line(term.Green, "\n  The console:  %s/", env["LOCKSTEP_HUB"])
	a.Out.Line(term.Plain, "  To sign in, paste this access token:  %s", env["LOCKSTEP_TOKEN"])
	a.Out.Line(term.Bold, "\nTo use the commands, first run:")
	a.Out.Line(term.Cyan, `  eval "$(lockstep sandbox env%s)"`, dir)
	a.Out.Line(term.Bold, "\nSome things to try, there or in the console:")
	for _, try := range [][2]string{
		{`history --stack "$` + examplesVariable + "/platform/" + stackFile + `"`, "an install, and a change that was undone"},
		{"rollout approve gateway-v2", "it waits after its canary"},
		{"lease handoff ticker -n failover --to east", "west has it now"},
		{"proposal accept prod/cart 1", "a seat's answer to drift"},
		{"machine list", "host-" + strconv.Itoa(hostCount) + " is not back, so host-1 waits"},
	} {
		a.Out.Line(term.Cyan, "  lockstep %-44s  # %s", try[0], try[1])
	}
	a.Out.Line(term.Bold, "\nTo end it all:")
	a.Out.Line(term.Cyan, "  lockstep sandbox down%s", dir)
}
