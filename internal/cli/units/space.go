package units

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/follow"
)

func (u *commands) spaceCommand() *cobra.Command {
	var r units.SpaceRequest
	create := command.Verb("create SPACE", "Create a space", "space create prod --label env=prod --drift repair",
		func(ctx context.Context, args []string) error {
			r.Name = args[0]
			u.noteNamespace(&r.MetaPatch)
			return u.Tell(ctx, "POST /spaces", r, "Created space "+r.Name)
		})
	update := command.Verb("update SPACE", "Change a space's labels or drift policy", "space update prod -n shop --drift repair",
		func(ctx context.Context, args []string) error {
			u.noteNamespace(&r.MetaPatch)
			return u.Tell(ctx, "PATCH "+spacePath(args[0]), r, "Updated space "+args[0])
		})
	for _, cmd := range []*cobra.Command{create, update} {
		addMeta(cmd, &r.MetaPatch)
		cmd.Flags().StringVar((*string)(&r.Drift), "drift", "", "what to do about drift: report, repair or off (default: report)")
		cmd.Flags().Var((*secondsValue)(&r.DriftSeconds), "drift-interval", "how often live units are compared with their targets")
	}
	return command.Group("space", "Group units, and follow a Git branch", create, update,
		command.ListVerb(u.Tenant, "List spaces", "/spaces", "NAME DRIFT TRIGGERS LABELS", func(s catalog.Space) []string {
			return []string{s.Name, string(s.Drift), fmt.Sprint(len(s.Triggers)), labelsText(s.Labels)}
		}),
		command.Verb("delete SPACE", "Delete an empty space", "", func(ctx context.Context, args []string) error {
			return u.Tell(ctx, "DELETE "+spacePath(args[0]), nil, "Deleted space "+args[0])
		}),
		u.followCommand(),
		command.Verb("sync SPACE", "Read a space's branch now", "", func(ctx context.Context, args []string) error {
			return u.showFollow(command.Call[follow.Status](ctx, u.Tenant, "POST "+spacePath(args[0])+"/follow/sync", nil))
		}),
		command.Verb("unfollow SPACE", "Stop following a branch; the units stay", "", func(ctx context.Context, args []string) error {
			return u.Tell(ctx, "DELETE "+spacePath(args[0])+"/follow", nil, "Space "+args[0]+" follows no branch now")
		}))
}

func (u *commands) followCommand() *cobra.Command {
	var r follow.Request
	var waves waveFlags
	cmd := command.Verb("follow SPACE [URL]", "Make a unit of each file of a Git branch, or say how far that has come",
		"space follow prod https://git.example.com/shop.git --branch main --path prod --target east --rollout\nspace follow prod",
		func(ctx context.Context, args []string) (err error) {
			route := spacePath(args[0]) + "/follow"
			if len(args) == 1 {
				return u.showFollow(command.Call[follow.Status](ctx, u.Tenant, "GET "+route, nil))
			} else if r.Pacing, err = waves.parse(); err != nil {
				return err
			}
			r.URL, r.Password = args[1], os.Getenv("LOCKSTEP_GIT_PASSWORD")
			return u.showFollow(command.Call[follow.Status](ctx, u.Tenant, "PUT "+route, r))
		})
	cmd.Long = cmd.Short + ".\nFor a private repository, set LOCKSTEP_GIT_PASSWORD to a token, or to USER:PASSWORD."
	flags := cmd.Flags()
	flags.StringVar(&r.Branch, "branch", "", "the branch (default: the repository's own)")
	flags.StringVar(&r.Path, "path", "", "the folder to read")
	flags.Var((*secondsValue)(&r.IntervalSeconds), "interval", "how often to read it (default: 1m)")
	flags.StringVar(&r.Target, "target", "", "target of the new units")
	flags.BoolVar(&r.Rollout, "rollout", false, "roll out each commit, once its gates are open")
	waves.add(cmd)
	return cmd
}

func (u *commands) showFollow(s follow.Status, err error) error {
	if err != nil {
		return err
	}
	u.PrintResult(s, "Space %s is at commit %.12s of %s, branch %s", s.Space, s.Commit, s.URL, cmp.Or(s.Branch, "HEAD"))
	if s.LastRollout != "" {
		u.Log.Line(term.Plain, "Its last rollout is %s.", s.LastRollout)
	}
	if s.Held != "" {
		u.Log.Line(term.Yellow, "It is not rolled out yet: %s", s.Held)
	}
	if len(s.Removed) > 0 {
		u.Log.Line(term.Yellow, "The files of these units are gone; `lockstep unit list` shows if any is still live: %s",
			strings.Join(s.Removed, ", "))
	}
	if s.Error != "" {
		return fmt.Errorf("the branch cannot be followed further: %s", s.Error)
	}
	return nil
}
