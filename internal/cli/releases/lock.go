package releases

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/sources"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// everyRelease is what --update holds when it is given no name.
const everyRelease = "*"

func (a *commands) lockCommand() *cobra.Command {
	var path string
	var updates []string
	cmd := &cobra.Command{
		Use:   "lock [--update [NAME]]",
		Short: "Pin a stack's remote sources in lockstep.lock; needs no cluster",
		Long: `Lock writes lockstep.lock beside the stack file, with a version or commit and a
digest for each remote source. It adds the pins that are missing, drops those
that are unused, and keeps the rest unless --update names their release.`,
		Example: "  lockstep lock\n  lockstep lock --stack platform.yaml --update cert-manager",
		Args:    cobra.ArbitraryArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			// A flag whose value is optional leaves "--update NAME" to the arguments.
			bare := slices.Contains(updates, everyRelease)
			if len(args) > 0 && !bare {
				return errors.New("lock takes a release's name only after --update, and a stack file only after --stack")
			}
			names := append(slices.DeleteFunc(updates, func(name string) bool { return name == everyRelease }), args...)
			file, err := a.ReadStack(cmd.Context(), path, nil, true)
			if err != nil {
				return err
			}
			loader := sources.NewLoader(a.Env, func() io.Reader { return nil })
			locked, err := file.Lock(cmd.Context(), loader, stackfile.LockUpdate{All: bare && len(args) == 0, Names: names})
			if err != nil {
				return err
			}
			a.PrintResult(locked, "%s", lockText(locked))
			return nil
		},
	}
	cmd.Flags().StringVar(&path, "stack", stackfile.DefaultPath, "the stack file")
	cmd.Flags().StringArrayVar(&updates, "update", nil, "resolve the sources of release `NAME` anew, or with no name those of all")
	cmd.Flags().Lookup("update").NoOptDefVal = everyRelease
	return cmd
}

func lockText(locked stackfile.Locked) string {
	var text strings.Builder
	for _, c := range locked.Changes {
		switch {
		case c.From == nil:
			fmt.Fprintf(&text, "+ %s: %s at %s\n", c.Release, c.To.Request, pinText(c.To))
		case c.To == nil:
			fmt.Fprintf(&text, "- %s: %s\n", c.Release, c.From.Request)
		default:
			fmt.Fprintf(&text, "~ %s: %s from %s to %s\n", c.Release, c.To.Request, pinText(c.From), pinText(c.To))
		}
	}
	if len(locked.Changes) == 0 {
		return fmt.Sprintf("%s is up to date, with %s.", locked.File, prose.Count(locked.Pins, "pin"))
	}
	return text.String() + fmt.Sprintf("Wrote %s, with %s.", locked.File, prose.Count(locked.Pins, "pin"))
}

func pinText(p *pin.Pin) string {
	short := cmp.Or(fmt.Sprintf("%.12s", p.Commit), fmt.Sprintf("%.19s", p.Digest))
	return strings.TrimSpace(p.Version + " " + short)
}
