package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/internal/render"
	"github.com/lockstep-fleet/lockstep/release"
)

func (a *app) renderCommand() *cobra.Command {
	var hideSecrets bool
	cmd := &cobra.Command{
		Use:   "render NAME SOURCE",
		Short: "Print a source's objects; needs no cluster",
		Long: `Render prints the objects of SOURCE as YAML or, with -o json, as a List. The
output is meant to be applied, so it is the one place where Lockstep prints the
values of Secrets; --hide-secrets leaves them out.`,
		Example: `  lockstep render shop ./overlays/prod`,
		Args:    arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := release.ValidateName(args[0]); err != nil {
				return err
			}
			in, err := a.load(cmd.Context(), args[1])
			if err != nil {
				return err
			} else if len(in.Faults) > 0 {
				return in.Faults
			}
			items := make([]json.RawMessage, len(in.Objects))
			for i := range in.Objects {
				if o := &in.Objects[i]; hideSecrets {
					if o.JSON, err = object.Mask(o.JSON); err != nil {
						return err
					}
				}
				items[i] = in.Objects[i].JSON
			}
			if !a.json() {
				return render.WriteYAML(a.out, in.Objects)
			}
			a.printJSON(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
			return nil
		},
	}
	cmd.Flags().BoolVar(&hideSecrets, "hide-secrets", false, "print "+object.Hidden+" in place of Secret values")
	return cmd
}
