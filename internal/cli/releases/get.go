package releases

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

func (a *commands) getCommand() *cobra.Command {
	var revision int
	var showSecrets, all bool
	cmd := command.Group("get", "Print a revision's values, manifest, hooks, notes or metadata")
	cmd.Example = "  lockstep get values shop --all\n  lockstep get manifest shop --revision 3\n  lockstep get metadata shop -o json"
	cmd.PersistentFlags().IntVar(&revision, "revision", 0, "the revision (default: the one in place)")
	cmd.PersistentFlags().BoolVar(&showSecrets, "show-secrets", false, "print secret values too")

	add := func(what, short string, show func(*deploy.Stored) error) *cobra.Command {
		sub := a.verb(what+" NAME", short, "", func(ctx context.Context, args []string) error {
			d, _, err := a.open(args[0], &changeFlags{})
			if err != nil {
				return err
			}
			r, err := d.Get(ctx, revision, showSecrets)
			if err != nil {
				return err
			}
			return show(r)
		})
		cmd.AddCommand(sub)
		return sub
	}
	add("all", "Print the metadata, values, hooks, objects and notes", a.printRevision)
	add("metadata", "Print the chart, status and time", a.printMetadata)
	add("manifest", "Print the objects", func(r *deploy.Stored) error { return a.printObjects(r.Objects) })
	add("hooks", "Print the hooks", func(r *deploy.Stored) error { return a.printObjects(r.Hooks) })
	add("notes", "Print the chart's notes", func(r *deploy.Stored) error {
		a.PrintStyled(map[string]string{"notes": r.Notes}, term.Plain, "%s", strings.TrimSpace(r.Notes))
		return nil
	})
	add("values", "Print the values that were given", func(r *deploy.Stored) error {
		values := r.Values
		if all {
			values = r.Computed
		}
		if masked := len(redact.MaskedValues(values)) > 0; masked && len(a.Cluster.Targets) > 0 {
			a.Log.Line(term.Yellow, "Secret values are hidden, and never leave a target.")
		} else if masked {
			a.Log.Line(term.Yellow, "Secret values are hidden; --show-secrets prints them.")
		}
		if !a.WantsJSON() {
			a.Output = "yaml"
		}
		a.PrintJSON(values)
		return nil
	}).Flags().BoolVarP(&all, "all", "a", false, "include the chart's defaults")
	return cmd
}

func (a *commands) printRevision(r *deploy.Stored) error {
	if a.WantsJSON() {
		a.PrintJSON(map[string]any{"metadata": metadataOf(r), "values": r.Values, "computedValues": r.Computed,
			"hooks": jsonOf(r.Hooks), "manifest": jsonOf(r.Objects), "notes": r.Notes})
		return nil
	}
	if err := a.printMetadata(r); err != nil {
		return err
	}
	for i, heading := range []string{"USER-SUPPLIED VALUES", "COMPUTED VALUES"} {
		text, err := yaml.Marshal([]object.Map{r.Values, r.Computed}[i])
		if err != nil {
			return err
		}
		a.Out.Line(term.Bold, "\n%s:", heading)
		_, _ = a.Out.Write(text)
	}
	for i, heading := range []string{"HOOKS", "MANIFEST"} {
		a.Out.Line(term.Bold, "\n%s:", heading)
		if err := a.printObjects([][]deploy.Object{r.Hooks, r.Objects}[i]); err != nil {
			return err
		}
	}
	if notes := strings.TrimSpace(r.Notes); notes != "" {
		a.Out.Line(term.Bold, "\nNOTES:")
		a.Out.Line(term.Plain, "%s", notes)
	}
	return nil
}

// revisionMetadata has the fields of `helm get metadata`, and then Lockstep's own.
type revisionMetadata struct {
	Name         string            `json:"name"`
	Chart        string            `json:"chart"`
	Version      string            `json:"version"`
	AppVersion   string            `json:"appVersion"`
	Annotations  map[string]string `json:"annotations,omitempty"`
	Dependencies []map[string]any  `json:"dependencies,omitempty"`
	Namespace    string            `json:"namespace"`
	Revision     int               `json:"revision"`
	Status       release.Status    `json:"status"`
	DeployedAt   string            `json:"deployedAt"`

	Description string                `json:"description"`
	Actor       string                `json:"actor"`
	Source      release.ReleaseSource `json:"source"`
}

func metadataOf(r *deploy.Stored) revisionMetadata {
	var chart revisionMetadata
	// Only a chart has any.
	_ = json.Unmarshal(r.Metadata, &chart)
	rel := r.Summary
	return revisionMetadata{
		Name: rel.Name, Chart: rel.Manifest.Name, Version: rel.Manifest.Version, AppVersion: chart.AppVersion,
		Annotations: chart.Annotations, Dependencies: chart.Dependencies,
		Namespace: rel.Namespace, Revision: rel.Revision, Status: rel.Status,
		DeployedAt:  cmp.Or(rel.FinishedAt, rel.StartedAt).Format(time.RFC3339),
		Description: rel.Description, Actor: rel.Actor, Source: rel.Source,
	}
}

func (a *commands) printMetadata(r *deploy.Stored) error {
	m := metadataOf(r)
	if a.WantsJSON() {
		a.PrintJSON(m)
		return nil
	}
	var annotations, dependencies []string
	for key, value := range m.Annotations {
		annotations = append(annotations, key+"="+strings.Join(strings.Fields(value), " "))
	}
	slices.Sort(annotations)
	for _, dependency := range m.Dependencies {
		dependencies = append(dependencies, object.Get[string](dependency, "name"))
	}
	for _, field := range [][2]string{
		{"NAME", m.Name}, {"CHART", m.Chart}, {"VERSION", m.Version}, {"APP_VERSION", m.AppVersion},
		{"ANNOTATIONS", strings.Join(annotations, ",")}, {"DEPENDENCIES", strings.Join(dependencies, ",")},
		{"NAMESPACE", m.Namespace}, {"REVISION", strconv.Itoa(m.Revision)}, {"STATUS", string(m.Status)}, {"DEPLOYED_AT", m.DeployedAt},
		{"DESCRIPTION", m.Description}, {"ACTOR", m.Actor}, {"SOURCE", m.Source.Location},
	} {
		a.Out.Line(term.Plain, "%s", strings.TrimSpace(field[0]+": "+field[1]))
	}
	return nil
}
