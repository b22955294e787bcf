// Package sources has the flags that fill a [source.Spec], for each command that takes a source.
package sources

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// SourceFlags say how a source becomes objects.
type SourceFlags struct {
	source.Spec
	rules       []string
	Description string
	// ChartFlags lists the flags that mean nothing to local manifests.
	ChartFlags []string
	verify     bool
	cmd        *cobra.Command
}

func (f *SourceFlags) Add(cmd *cobra.Command) {
	f.cmd = cmd
	charts := pflag.NewFlagSet("chart", pflag.ContinueOnError)
	charts.StringSliceVarP(&f.Values.Files, "values", "f", nil, "chart: values file, which may be encrypted with SOPS (repeatable)")
	charts.StringArrayVar(&f.Values.Set, "set", nil, "chart: set values, as key=value,key=value")
	charts.StringArrayVar(&f.Values.SetString, "set-string", nil, "chart: set values that are strings")
	charts.StringArrayVar(&f.Values.SetFile, "set-file", nil, "chart: set values to the content of files")
	charts.StringArrayVar(&f.Values.SetJSON, "set-json", nil, "chart: set values from JSON")
	charts.StringArrayVar(&f.Values.SetLiteral, "set-literal", nil, "chart: set one string, with no character special")
	charts.BoolVar(&f.Target.ReuseValues, "reuse-values", false, "chart: lay the given values over the deployed ones")
	charts.BoolVar(&f.Target.ResetValues, "reset-values", false, "chart: forget the deployed values")
	charts.BoolVar(&f.Target.ResetThenReuseValues, "reset-then-reuse-values", false, "chart: as --reuse-values, with the new chart's defaults")
	charts.BoolVar(&f.Target.SkipCRDs, "skip-crds", false, "chart: leave out its crds/ folder")
	charts.BoolVar(&f.Target.SkipSchemaValidation, "skip-schema-validation", false, "chart: do not check values against its schema")
	charts.BoolVar(&f.Target.SubNotes, "render-subchart-notes", false, "chart: add the subcharts' notes")
	charts.BoolVar(&f.Target.ShareGenerated, "share-generated", false, "chart: give clusters the same generated passwords and certificates")
	charts.StringVar(&f.Ref.Version, "version", "", "chart or artifact: version, range, tag or digest (default: the latest)")
	charts.StringVar(&f.Ref.Repo, "repo", "", "chart: URL of its repository")
	charts.BoolVar(&f.Ref.Devel, "devel", false, "chart: let the latest version be a pre-release")
	charts.BoolVar(&f.Ref.DependencyUpdate, "dependency-update", false, "chart: fetch missing dependencies")
	charts.StringVar(&f.Ref.Username, "username", "", "remote: user at the repository")
	charts.StringVar(&f.Ref.Password, "password", "", "remote: password at the repository")
	charts.BoolVar(&f.Ref.PassCredentials, "pass-credentials", false, "chart: send the credentials to other hosts too")
	charts.StringVar(&f.Ref.CAFile, "ca-file", "", "remote: certificates to trust for the download")
	charts.StringVar(&f.Ref.CertFile, "cert-file", "", "remote: client certificate for the download")
	charts.StringVar(&f.Ref.KeyFile, "key-file", "", "remote: that certificate's key")
	charts.BoolVar(&f.Ref.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false, "remote: do not check the download's certificate")
	charts.BoolVar(&f.Ref.PlainHTTP, "plain-http", false, "remote: reach the registry without TLS")
	charts.StringVar(&f.Git.Ref, "ref", "", "Git: branch, tag or commit (default: the repository's HEAD)")
	charts.StringVar(&f.Git.Path, "path", "", "Git or artifact: the source's path in it")
	charts.StringVar(&f.Verify.CosignKey, "cosign-key", "", "OCI: file of the public key that must have signed it")
	charts.BoolVar(&f.verify, "verify", false, "chart: check its provenance file")
	charts.StringVar(&f.Verify.Keyring, "keyring", "", "chart: public keys for --verify, which it implies (default: ~/.gnupg/pubring.gpg)")
	charts.VisitAll(func(flag *pflag.Flag) { f.ChartFlags = append(f.ChartFlags, flag.Name) })

	cmd.Flags().AddFlagSet(charts)
	cmd.Flags().StringArrayVar(&f.Patches, "patch", nil, "file of patches, or kustomization, to apply after rendering (repeatable)")
	cmd.Flags().StringArrayVar(&f.rules, "rules", nil, "file of rules for health, ignored fields and replacement (repeatable)")
}

// SpecFor returns what the flags say to render from location.
func (f *SourceFlags) SpecFor(release, location string) (source.Spec, error) {
	spec := f.Spec
	spec.Release, spec.Ref.Location = release, location
	spec.Ref.Wording = command.Reach{}.Wording()
	changed := f.cmd.Flags().Changed
	if i := slices.IndexFunc(f.ChartFlags, func(name string) bool { return changed(name) && needsChart(spec, name) }); i >= 0 {
		spec.ChartOnly = "--" + f.ChartFlags[i]
	}
	switch {
	// A variable that is unset must not turn the check off.
	case changed("cosign-key") && f.Verify.CosignKey == "", changed("keyring") && f.Verify.Keyring == "":
		return spec, errors.New("--cosign-key or --keyring is empty; name the file of the public key")
	case changed("verify") && !f.verify:
		spec.Verify.Keyring = ""
	case f.verify && f.Verify.Keyring == "":
		home, _ := os.UserHomeDir() // Without one, the keyring is reported as missing.
		spec.Verify.Keyring = filepath.Join(cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(home, ".gnupg")), "pubring.gpg")
	}
	rules, err := offline.ReadRules(f.rules)
	if len(rules) > 0 {
		spec.Rules = rules
	}
	return spec, err
}

// needsChart reports a flag that the source has a use for only if it is a chart.
func needsChart(spec source.Spec, flag string) bool {
	inRegistry := chart.IsOCI(spec.Ref.Location)
	switch flag {
	case "ref", "path", "cosign-key", "verify", "keyring":
		return false // The loader refuses these itself.
	case "version", "devel", "plain-http":
		return !inRegistry
	case "username", "password", "ca-file", "cert-file", "key-file", "insecure-skip-tls-verify":
		return !inRegistry && !spec.IsGit()
	}
	return true
}

// NewLoader returns a loader that prints its warnings.
func NewLoader(a *command.Env, stdin func() io.Reader) *source.Loader {
	return source.NewLoader(stdin, func(warning string) { a.Log.Line(term.Yellow, "Warning: %s", warning) })
}

// Load reads a source for the cluster that the flags select.
func Load(ctx context.Context, a *command.Env, name, location string, f *SourceFlags, config *rest.Config) (manifest.Rendered, error) {
	spec, err := f.SpecFor(name, location)
	if err != nil {
		return manifest.Rendered{}, err
	}
	var own stackfile.Cluster
	if a.Only != nil {
		own = *a.Only
	}
	return own.Load(ctx, NewLoader(a, func() io.Reader { return a.In }), spec, config, a.Cluster.Fleet)
}
