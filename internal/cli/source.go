package cli

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/chart"
	"github.com/lockstep-fleet/lockstep/internal/kube"
	"github.com/lockstep-fleet/lockstep/internal/render"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

const maxRulesSize = 1 << 20

// sourceFlags say how a source becomes objects.
type sourceFlags struct {
	ref          chart.Ref
	values       chart.ValueFlags
	target       chart.Target
	patch, rules string
	description  string
	// chartOnly lists the flags that mean nothing to another source.
	chartOnly []string
	cmd       *cobra.Command
}

func (f *sourceFlags) add(cmd *cobra.Command) {
	f.cmd = cmd
	charts := pflag.NewFlagSet("chart", pflag.ContinueOnError)
	charts.StringSliceVarP(&f.values.Files, "values", "f", nil, "chart: values file, which may be encrypted with SOPS (repeatable)")
	charts.StringArrayVar(&f.values.Set, "set", nil, "chart: set values, as key=value,key=value")
	charts.StringArrayVar(&f.values.SetString, "set-string", nil, "chart: set values that are strings")
	charts.StringArrayVar(&f.values.SetFile, "set-file", nil, "chart: set values to the content of files")
	charts.StringArrayVar(&f.values.SetJSON, "set-json", nil, "chart: set values from JSON")
	charts.StringArrayVar(&f.values.SetLiteral, "set-literal", nil, "chart: set one string, with no character special")
	charts.BoolVar(&f.target.ReuseValues, "reuse-values", false, "chart: lay the given values over the deployed ones")
	charts.BoolVar(&f.target.ResetValues, "reset-values", false, "chart: forget the deployed values")
	charts.BoolVar(&f.target.ResetThenReuseValues, "reset-then-reuse-values", false, "chart: as --reuse-values, with the new chart's defaults")
	charts.BoolVar(&f.target.SkipCRDs, "skip-crds", false, "chart: leave out its crds/ folder")
	charts.BoolVar(&f.target.SkipSchemaValidation, "skip-schema-validation", false, "chart: do not check values against its schema")
	charts.BoolVar(&f.target.SubNotes, "render-subchart-notes", false, "chart: add the subcharts' notes")
	charts.StringVar(&f.ref.Version, "version", "", "chart: version or range (default: the latest)")
	charts.StringVar(&f.ref.Repo, "repo", "", "chart: URL of its repository")
	charts.BoolVar(&f.ref.Devel, "devel", false, "chart: let the latest version be a pre-release")
	charts.BoolVar(&f.ref.DependencyUpdate, "dependency-update", false, "chart: fetch missing dependencies")
	charts.StringVar(&f.ref.Username, "username", "", "chart: user at the repository")
	charts.StringVar(&f.ref.Password, "password", "", "chart: password at the repository")
	charts.BoolVar(&f.ref.PassCredentials, "pass-credentials", false, "chart: send the credentials to other hosts too")
	charts.StringVar(&f.ref.CAFile, "ca-file", "", "chart: certificates to trust for the download")
	charts.StringVar(&f.ref.CertFile, "cert-file", "", "chart: client certificate for the download")
	charts.StringVar(&f.ref.KeyFile, "key-file", "", "chart: that certificate's key")
	charts.BoolVar(&f.ref.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false, "chart: do not check the download's certificate")
	charts.BoolVar(&f.ref.PlainHTTP, "plain-http", false, "chart: reach the registry without TLS")
	charts.VisitAll(func(flag *pflag.Flag) { f.chartOnly = append(f.chartOnly, flag.Name) })

	cmd.Flags().AddFlagSet(charts)
	cmd.Flags().StringVar(&f.patch, "patch", "", "file of patches, or kustomization, to apply after rendering")
	cmd.Flags().StringVar(&f.rules, "rules", "", "file of rules for health, ignored fields and replacement")
}

// load reads a source. Faults are left in the input, to be reported together
// with those that the cluster finds. A chart is rendered later, by Input.Render,
// against config if that is not nil.
func (a *app) load(ctx context.Context, name, location string, f *sourceFlags, config *rest.Config) (kube.Input, error) {
	found := make(chan release.ReleaseSource, 1)
	go func() { found <- gitOrigin(ctx, location) }()
	origin := sync.OnceValue(func() release.ReleaseSource { return <-found })
	rules, err := readRules(f.rules)
	if err != nil {
		return kube.Input{}, err
	}
	finish := func(source *render.Source, err error) (kube.Input, error) {
		if err == nil && f.patch != "" {
			sensitive := source.Sensitive
			if source, err = render.Patch(ctx, source, f.patch); source != nil {
				source.Sensitive = slices.Concat(source.Sensitive, sensitive)
			}
		}
		faults, faulty := errors.AsType[render.Faults](err)
		if err != nil && (!faulty || source == nil) {
			return kube.Input{}, err
		}
		in := kube.Input{Objects: source.Objects, Faults: faults, Warnings: source.Warnings, Digest: source.Digest,
			Sensitive: secretsAmong(source.Sensitive, source.Objects), Source: origin(), Description: f.description}
		in.Source.Type, in.Source.Location = source.Type, source.Location
		if rules != nil {
			in.Warnings = append(in.Warnings, rules.Apply(in.Objects)...)
		}
		return in, nil
	}

	if f.ref.Location = location; f.ref.IsChart() {
		return a.loadChart(ctx, name, f, config, finish)
	}
	in, err := finish(render.Load(ctx, location, render.Options{Stdin: a.in}))
	if i := slices.IndexFunc(f.chartOnly, f.cmd.Flags().Changed); err == nil && i >= 0 {
		return kube.Input{}, fmt.Errorf("--%s is for charts, and %s is not one", f.chartOnly[i], location)
	}
	return in, err
}

func (a *app) loadChart(ctx context.Context, name string, f *sourceFlags, config *rest.Config,
	finish func(*render.Source, error) (kube.Input, error),
) (kube.Input, error) {
	f.values.Warn = func(warning string) { a.log.Line(term.Yellow, "Warning: %s", warning) }
	values, sensitive, err := f.values.Merge(ctx, a.in)
	if err != nil {
		return kube.Input{}, err
	}
	c, err := chart.Open(ctx, f.ref)
	if err != nil {
		return kube.Input{}, err
	}
	return kube.Input{Render: func(ctx context.Context, basis kube.Basis) (kube.Input, error) {
		target := f.target
		target.Name, target.Namespace, target.Revision, target.IsUpgrade = name, basis.Namespace, basis.Revision, basis.Upgrade
		target.Config, target.Sensitive = config, slices.Concat(sensitive, basis.Sensitive)
		if basis.Chart != nil && basis.Upgrade {
			target.Previous = &chart.Previous{Values: basis.Values, Info: basis.Chart}
		}
		rendered, err := c.Render(ctx, values, target)
		if rendered == nil {
			return kube.Input{}, err
		}
		// A value that is reused stays as secret as it was.
		text, _ := json.Marshal(rendered.Values)
		rendered.Source.Sensitive = slices.Concat(sensitive, occurring(basis.Sensitive, text))
		in, err := finish(rendered.Source, err)
		in.Package, in.Values, in.Chart, in.Notes = release.RunesetManifest{Name: c.Name, Version: c.Version}, rendered.Values, rendered.Info, rendered.Notes
		if len(in.Values) == 0 {
			text = nil
		}
		in.InputDigest = fmt.Sprintf("sha256:%x", sha256.Sum256(append(text, c.Digest...)))
		return in, err
	}}, nil
}

// occurring returns those of the values that are in a JSON text.
func occurring(values []string, text []byte) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		quoted, _ := json.Marshal(value)
		return !bytes.Contains(text, quoted)
	})
}

// secretsAmong drops the names from a list of decrypted values: a manifest that
// is encrypted whole has them too, and they are in every message.
func secretsAmong(values []string, objects []render.Object) []string {
	public := map[string]bool{}
	for i := 0; i < len(objects) && len(values) > 0; i++ {
		o := objects[i]
		public[o.Name], public[o.Namespace], public[o.Kind], public[o.APIVersion] = true, true, true, true
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return public[value] })
}

func readRules(path string) (*kube.Rules, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the rules: %w", err)
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, maxRulesSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the rules: %w", err)
	} else if len(raw) > maxRulesSize {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB for rules", path)
	}
	return kube.ParseRules(path, raw)
}

// openWithSource is what plan and apply start with.
func (a *app) openWithSource(ctx context.Context, name, location string, o kube.Options, f *sourceFlags) (*kube.Release, kube.Input, error) {
	rel, openErr := a.open(name, o)
	in, err := a.load(ctx, name, location, f, a.config)
	if openErr != nil && len(in.Faults) > 0 {
		err = in.Faults
	}
	return rel, in, errors.Join(openErr, err)
}
