package units

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

const (
	rolloutPoll = 250 * time.Millisecond
	// fewUnits is how many a line names. JSON has all.
	fewUnits = 20
)

type waveFlags struct {
	waves, approvals []string
	soak, parallel   int
	tolerate         uint16
	file             string
	atomic           bool
}

func (f *waveFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.waves, "wave", nil, "NAME:WHERE, or NAME for all that are left; units in no wave go last (repeatable)")
	cmd.Flags().StringArrayVar(&f.approvals, "approval", nil, "this wave waits for an approval (repeatable)")
	cmd.Flags().Var((*secondsValue)(&f.soak), "soak", "how long each named wave must stay healthy")
	cmd.Flags().IntVar(&f.parallel, "max-parallel", 0, "units of a named wave that change at once")
	cmd.Flags().StringVar(&f.file, "wave-file", "", "a file with waves as a stack has them, which select targets by their labels")
	cmd.Flags().Uint16Var(&f.tolerate, "tolerate", 0, "go on without up to this many targets whose workers are offline")
	cmd.Flags().BoolVar(&f.atomic, "atomic", true, "revert all if one fails; with --atomic=false a failure halts the rollout")
}

func (f *waveFlags) parse() (p rollouts.Pacing, _ error) {
	p.Tolerate, p.Hold = int(f.tolerate), !f.atomic
	if len(f.waves) == 0 && f.soak+f.parallel != 0 {
		f.waves = []string{"all"}
	}
	for _, text := range f.waves {
		name, where, _ := strings.Cut(text, ":")
		p.Waves = append(p.Waves, rollouts.WaveSpec{Name: name, Where: where,
			Pace: releases.Pace{SoakSeconds: f.soak, MaxParallel: f.parallel, Approval: slices.Contains(f.approvals, name)}})
	}
	if f.file != "" && len(f.waves)+len(f.approvals) > 0 {
		return p, errors.New("--wave-file has all the waves, so it takes no --wave, --approval, --soak or --max-parallel")
	}
	for _, name := range f.approvals {
		if !slices.ContainsFunc(p.Waves, func(w rollouts.WaveSpec) bool { return w.Name == name }) {
			return p, fmt.Errorf("--approval names %.60q, which is no --wave", name)
		}
	}
	if f.file == "" {
		return p, nil
	}
	raw, err := wholefile.Read(f.file, rollouts.MaxWaveFile)
	if err != nil {
		return p, fmt.Errorf("--wave-file %s: %w", f.file, textfile.WithoutPath(err))
	}
	text, err := textfile.Decode(f.file, raw)
	p.WaveFile = &rollouts.WaveFile{Name: f.file, Text: string(text)}
	return p, err
}

func rolloutPath(name string) string { return "/rollouts/" + url.PathEscape(name) }

func (u *commands) rolloutCommand() *cobra.Command {
	var wait bool
	status := command.Verb("status NAME", "Show a rollout and its units", "", func(ctx context.Context, args []string) error {
		r, err := command.Call[*rollouts.UnitRollout](ctx, u.Tenant, "GET "+rolloutPath(args[0]), nil)
		return u.showRollout(ctx, r, wait, rollouts.Committed, err)
	})
	status.Flags().BoolVar(&wait, "wait", false, "wait until it ends or needs someone, and fail if it is aborted or halted")
	return command.Group("rollout", "Deliver many units in waves: all of them, or none", u.startRolloutCommand(), status,
		command.ListVerb(u.Tenant, "List the latest rollouts", "/rollouts", "NAME STATUS UNITS BY STARTED MESSAGE",
			func(r rollouts.UnitRollout) []string {
				return []string{r.Name, prose.Capital(r.Word()), fmt.Sprint(r.Units), r.Actor, command.TimeText(r.CreatedAt),
					term.Shorten(firstLine(r.Message), 80)}
			}),
		u.orderCommand("approve NAME [WAVE]", "Let a wave start"), u.orderCommand("pause NAME", "Start no more units"),
		u.orderCommand("resume NAME", "Lift a pause, or try again after a halt"),
		u.orderCommand("abort NAME", "End a rollout that is under way, and revert its units"),
		u.orderCommand("rollback NAME", "Undo a committed rollout, by another"))
}

func (u *commands) startRolloutCommand() *cobra.Command {
	var r rollouts.Request
	var waves waveFlags
	var wait bool
	cmd := command.Verb("start [SPACE/UNIT…]", "Make the heads of units live, and revert them all if one fails",
		`rollout start --space 'prod*' --wave "canary:target = 'east'" --soak 5m`, func(ctx context.Context, args []string) (err error) {
			if r.Pacing, err = waves.parse(); err != nil {
				return err
			}
			r.Units = args
			started, err := command.Call[*rollouts.UnitRollout](ctx, u.Tenant, "POST /rollouts", r)
			if err == nil && started.Units == 0 {
				u.PrintResult(started, "All the units are live already")
				return nil
			} else if err == nil && r.DryRun {
				started.Status, started.Message = "only a plan", "For the changes to objects, see `lockstep unit apply --dry-run`."
			}
			if err == nil && !u.WantsJSON() {
				u.printOvertakes(started.Overtakes)
			}
			return u.showRollout(ctx, started, wait && !r.DryRun, rollouts.Committed, err)
		})
	addSelection(cmd, &r.Selection)
	addReason(cmd, &r.Reason)
	addPreview(cmd, &r.DryRun)
	waves.add(cmd)
	cmd.Flags().StringVar(&r.Name, "name", "", "what to call it (default: one is made up)")
	cmd.Flags().BoolVar(&r.Supersede, "supersede", false, "take over from the rollouts that have the units, as a hotfix")
	cmd.Flags().BoolVar(&r.Adopt, "adopt", false, "take over objects that exist and are not the units'")
	cmd.Flags().BoolVar(&r.OverrideFreeze, "override-freeze", false, "change clusters that are frozen")
	cmd.Flags().Var((*secondsValue)(&r.TimeoutSeconds), "timeout", "limit for each unit, and for a worker that is offline (default: 5m)")
	cmd.Flags().BoolVar(&wait, "wait", true, "wait until it ends or needs someone")
	return cmd
}

func (u *commands) printOvertakes(all []rollouts.Overtaking) {
	list := func(fate string, units []string) {
		if len(units) > 0 {
			u.Out.Line(term.Yellow, "  Not selected, and %s: %s", fate, prose.Names(units, fewUnits))
		}
	}
	for _, o := range all {
		u.Out.Line(term.Yellow, "If its plan passes, this overtakes rollout %s.", o.Rollout)
		list("reverted", o.Reverts)
		list("left changed, as that cannot be undone", o.Keeps)
		list("no longer to be delivered", o.Drops)
	}
}

func (u *commands) orderCommand(use, short string) *cobra.Command {
	var order rollouts.Order
	var wait bool
	name, hoped := strings.Fields(use)[0], rollouts.Committed
	cmd := command.Verb(use, short, "", func(ctx context.Context, args []string) error {
		order.Wave = strings.Join(args[1:], "")
		r, err := command.Call[*rollouts.UnitRollout](ctx, u.Tenant, "POST "+rolloutPath(args[0])+"/"+name, order)
		return u.showRollout(ctx, r, wait, hoped, err)
	})
	addReason(cmd, &order.Reason)
	cmd.Flags().BoolVar(&wait, "wait", name == "rollback" || name == "abort", "wait until it ends or needs someone")
	switch name {
	case "rollback":
		cmd.Flags().BoolVar(&order.Adopt, "adopt", false, "take over objects that exist and are not the units'")
		cmd.Flags().BoolVar(&order.OverrideFreeze, "override-freeze", false, "change clusters that are frozen")
	case "resume":
		cmd.Flags().BoolVar(&order.OverrideFreeze, "override-freeze", false, "change clusters that are frozen")
	case "abort":
		hoped = rollouts.Aborted
		cmd.Flags().BoolVar(&order.WriteOff, "write-off", false, "end one that is decided, and leave the units that cannot follow as they are")
	}
	return cmd
}

func (u *commands) showRollout(ctx context.Context, r *rollouts.UnitRollout, wait bool, hoped rollouts.Status, err error) error {
	if err == nil {
		u.PrintWarnings(r.Warnings)
	}
	if err == nil && wait {
		r, err = u.followRollout(ctx, r)
	}
	if err != nil {
		return err
	} else if u.WantsJSON() {
		u.PrintJSON(r)
	} else {
		command.PrintList(u.Env, r.Parts, strings.Fields("WAVE UNIT TARGET FROM TO STATE"), func(p *rollouts.Part) []string {
			return []string{p.Wave, p.Unit, p.Target, revisionText(p.From), revisionText(p.To), command.Dash(stateOf(p))}
		})
	}
	outcome := strings.TrimSpace(fmt.Sprintf("%s is %s. %s", r.Name, r.Word(), r.Message))
	if r.Status == rollouts.Waiting {
		if rest, repeats := strings.CutPrefix(r.Message, "It is "+r.Word()); repeats {
			outcome = r.Name + " is " + r.Word() + rest
		}
		outcome += nextStep(r)
	}
	halted := r.Status == rollouts.Waiting && r.Awaits == releases.StepHalted
	if wait && (halted || r.Status.Final() && (r.Status != hoped || len(r.HookFailed) > 0)) {
		return fmt.Errorf("rollout %s", outcome)
	} else if !u.WantsJSON() {
		u.Out.Line(term.Bold, "Rollout %s", outcome)
	}
	return nil
}

// stateOf falls back on the phase, which is all that an older hub gives.
func stateOf(p *rollouts.Part) string { return cmp.Or(string(p.State), string(p.Phase)) }

func nextStep(r *rollouts.UnitRollout) string {
	order := "resume " + r.Name
	switch r.Awaits {
	case releases.StepWindow:
		return ""
	case releases.StepApproval:
		order = "approve " + r.Name + " " + prose.ShellWord(r.Wave)
	default:
	}
	return fmt.Sprintf("\n`lockstep rollout %s` carries it on, `lockstep rollout abort %s` reverts it, "+
		"and a start with --supersede takes over.", order, r.Name)
}

func (u *commands) followRollout(ctx context.Context, r *rollouts.UnitRollout) (*rollouts.UnitRollout, error) {
	states := map[string]string{}
	err := u.outlast(ctx, func(heard func()) error {
		for !r.Status.Final() && r.Status != rollouts.Waiting {
			time.Sleep(rolloutPoll + time.Duration(len(r.Parts))*100*time.Microsecond)
			now, err := command.Call[*rollouts.UnitRollout](ctx, u.Tenant, "GET "+rolloutPath(r.Name), nil)
			if err != nil {
				return err
			}
			heard()
			for _, p := range now.Parts {
				if state := stateOf(p); state != states[p.Unit] && p.State != releases.PartWaiting {
					states[p.Unit] = state
					u.Log.Line(term.Plain, "%s: %s on %s: %s", p.Wave, p.Unit, p.Target, state)
				}
			}
			passed := now.Passed()
			for _, w := range passed[min(len(r.Passed()), len(passed)):] {
				u.Log.Line(term.Plain, "%s: passed", w.Name)
			}
			now.Overtakes = r.Overtakes
			r = now
			u.Log.Status(cmp.Or(firstLine(r.Message), string(r.Status)))
		}
		return nil
	})
	u.Log.Status("")
	return r, err
}
