package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/kube"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/internal/render"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

func (a *app) getCommand() *cobra.Command {
	var revision int
	var showSecrets, all bool
	cmd := &cobra.Command{
		Use: "get", Short: "Print a revision's values, manifest, hooks or notes",
		Example: "  lockstep get values shop --all\n  lockstep get manifest shop --revision 3",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().IntVar(&revision, "revision", 0, "the revision (default: the one in place)")
	cmd.PersistentFlags().BoolVar(&showSecrets, "show-secrets", false, "print secret values too")

	add := func(what, short string, show func(in kube.Input) error) *cobra.Command {
		sub := &cobra.Command{
			Use: what + " NAME", Short: short, Args: arguments(1, 1), ValidArgsFunction: a.completeRelease,
			RunE: func(cmd *cobra.Command, args []string) error {
				rel, err := a.open(args[0], kube.Options{})
				if err != nil {
					return err
				}
				in, err := rel.Get(cmd.Context(), revision)
				if err != nil {
					return err
				}
				return show(in)
			},
		}
		cmd.AddCommand(sub)
		return sub
	}
	objects := func(hooks bool) func(kube.Input) error {
		return func(in kube.Input) error {
			if !showSecrets {
				in.HideInObjects()
			}
			return a.printObjects(slices.DeleteFunc(in.Objects, func(o render.Object) bool { return kube.IsHook(o) != hooks }), !showSecrets)
		}
	}
	add("manifest", "Print the objects", objects(false))
	add("hooks", "Print the hooks", objects(true))
	add("notes", "Print the chart's notes", func(in kube.Input) error {
		if !showSecrets {
			in.Notes = in.Hide(in.Notes)
		}
		if a.json() {
			a.printJSON(map[string]string{"notes": in.Notes})
		} else {
			a.out.Line(term.Plain, "%s", strings.TrimSpace(in.Notes))
		}
		return nil
	})
	add("values", "Print the values that were given", func(in kube.Input) error {
		values := object.Overlay(object.Map{}, in.Values)
		var defaults struct{ Values object.Map }
		if all && json.Unmarshal(in.Chart, &defaults) == nil && defaults.Values != nil {
			values = object.Overlay(defaults.Values, values)
		}
		if !showSecrets && len(in.Sensitive) > 0 {
			a.log.Line(term.Yellow, "Values from encrypted files are hidden; --show-secrets prints them.")
			object.MapStrings(values, func(text string) string {
				if slices.Contains(in.Sensitive, text) {
					return object.Hidden
				}
				return text
			})
		}
		if !a.json() {
			a.output = "yaml"
		}
		a.printJSON(values)
		return nil
	}).Flags().BoolVarP(&all, "all", "a", false, "include the chart's defaults")
	return cmd
}
