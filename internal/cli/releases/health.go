package releases

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

type healthFlags struct {
	rules               []string
	noBuiltInRules      bool
	showRules, exitCode bool
}

func (a *commands) healthCommand() *cobra.Command {
	var f healthFlags
	cmd := &cobra.Command{
		Use:   "health FILE|-",
		Short: "Judge objects by their status; needs no cluster",
		Long: `Health gives each object in FILE the verdict that an apply would, and names the
rule behind it. FILE is YAML or JSON, such as kubectl get prints. An apply commits
what is healthy or unverified, waits for what is progressing, and reverts what is
stuck or failed.

With --show-rules it prints the built-in rules, in the form that --rules takes:
all of them, or those of a KIND, a KIND.GROUP or a GROUP.`,
		Example: `  kubectl get certificates -A -o yaml | lockstep health -
  lockstep health live.yaml --rules rules.yaml -o json
  lockstep health --show-rules Certificate > rules.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if f.showRules && len(args) == 0 {
				return nil
			}
			return command.Arguments(1, 1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.showRules {
				return a.showRules(strings.Join(args, ""))
			}
			return a.health(cmd.Context(), args[0], f)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.rules, "rules", nil, "file of rules for health (repeatable)")
	flags.BoolVar(&f.noBuiltInRules, "no-builtin-rules", false, "judge custom resources by the conventions and --rules alone")
	flags.BoolVar(&f.showRules, "show-rules", false, "print the built-in rules, or those of the kind or group that is given in place of FILE")
	flags.BoolVar(&f.exitCode, "exit-code", false, "exit with 2 if an object is neither healthy nor unverified")
	return cmd
}

func (a *commands) health(ctx context.Context, location string, f healthFlags) error {
	rules, err := offline.ReadRules(f.rules)
	if err != nil {
		return err
	}
	objects, warnings, err := yaml.ReadLive(ctx, location, a.In)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		warnings = append(warnings, "there are no objects to judge")
	}
	a.PrintWarnings(append(warnings, fewUnmatched(rules.Apply(objects, ""))...))

	judged, err := offline.Judge(objects, f.noBuiltInRules)
	if err != nil {
		return err
	}
	a.printJudged(judged)
	return exitIf(f.exitCode && slices.ContainsFunc(judged, func(o offline.Judged) bool { return !o.State.Passes() }), nil)
}

func (a *commands) printJudged(judged []offline.Judged) {
	if a.WantsJSON() {
		a.PrintJSON(map[string]any{"objects": judged})
		return
	}
	styles := map[deploy.HealthState]term.Style{deploy.Progressing: term.Yellow, deploy.Stuck: term.Red, deploy.Failed: term.Red}
	rows := make([]term.Row, len(judged))
	for i, o := range judged {
		name := strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
		rows[i] = term.Row{Style: styles[o.State], Cells: []string{o.Kind, name, string(o.State), o.Rule, o.Message}}
	}
	a.Out.Table([]string{"KIND", "NAME", "STATE", "RULE", "MESSAGE"}, rows)
}

func (a *commands) showRules(subject string) error {
	files := offline.BuiltInRules(subject)
	if len(files) == 0 {
		return fmt.Errorf("no built-in rule names %q; try its API group, or KIND.GROUP. A kind without a rule is judged by the conventions",
			subject)
	} else if a.WantsJSON() {
		a.PrintJSON(map[string]any{"files": files})
		return nil
	}
	for _, file := range files {
		_, _ = io.WriteString(a.Out, "---\n"+file.Text)
	}
	return nil
}

// fewUnmatched spares someone who tries a whole rules file on one object.
func fewUnmatched(warnings []string) []string {
	const shown = 3
	if len(warnings) <= shown {
		return warnings
	}
	return append(warnings[:shown], fmt.Sprintf("%d more rules match no object", len(warnings)-shown))
}
