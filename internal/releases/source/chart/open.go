package chart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/subchart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// Open loads a chart that need not be pinned or signed.
func Open(ctx context.Context, r Ref) (*Chart, error) { return new(Fetcher).Open(ctx, r, Trust{}) }

// Open loads a chart, downloading it if need be. It uses Helm's repositories,
// caches, registry logins and HELM_* variables as they are.
func (f *Fetcher) Open(ctx context.Context, r Ref, t Trust) (*Chart, error) {
	subprocesses.warm()
	c, err := yaml.Start(ctx, func() (*Chart, error) {
		defer silenceLog()()
		c, err := f.open(ctx, r, t)
		if err == nil && r.DependencyUpdate && c.Folder != "" {
			c, err = f.withDependencies(ctx, r, c, t.Pins)
		}
		if err != nil {
			return nil, err
		}
		return c, r.checkInstallable(c.loaded, c.Folder)
	})()
	if err != nil {
		return nil, fmt.Errorf("cannot open chart %q: %w", r.shown(), err)
	}
	return c, nil
}

func (f *Fetcher) open(ctx context.Context, r Ref, t Trust) (_ *Chart, err error) {
	var p packed
	switch {
	case IsOCI(r.Location) && r.Repo == "":
		p, err = f.fromRegistry(ctx, r, t)
	case r.IsRemote():
		p, err = f.fromRepository(ctx, r, t)
	}
	if err != nil {
		return nil, err
	}
	return f.charts.Do(ctx, fmt.Sprintf("%#v %q %q", r, p.digest, t.Keyring), func() (*Chart, error) { return r.load(ctx, p, t.Keyring) })
}

func (r Ref) describe(loaded *helm.Chart, folder string) *Chart {
	var warnings []string
	m := loaded.Metadata
	if m.APIVersion != helm.APIVersionV1 && slices.ContainsFunc(loaded.Raw, isRequirements) {
		warnings = append(warnings, fmt.Sprintf("chart %s has a requirements.yaml, which is for apiVersion v1; "+
			"list its dependencies in Chart.yaml", m.Name))
	}
	if m.Deprecated {
		warnings = append(warnings, fmt.Sprintf("chart %s is deprecated", m.Name))
	}
	if r.Version != "" && r.Version != m.Version && !r.IsRemote() {
		warnings = append(warnings, fmt.Sprintf("%s has no effect on a local chart; %s is at version %s",
			r.Wording.Phrase(remedy.Remedy{Action: remedy.ChartVersion}), m.Name, m.Version))
	}
	return &Chart{
		Name: m.Name, Version: m.Version, Location: r.shown(), Digest: digest(loaded), Folder: folder,
		loaded: loaded, warnings: warnings, emptyFiles: r.emptyTemplates(loaded),
	}
}

func isRequirements(f *common.File) bool { return f.Name == "requirements.yaml" }

// emptyTemplates leaves out those of a packed chart, which no command of the user's wrote.
func (r Ref) emptyTemplates(c *helm.Chart) (files []string) {
	for _, t := range c.Templates {
		file := filepath.Join(r.Location, t.Name)
		if yaml.IsEmpty(t.Data) && !strings.HasPrefix(filepath.Base(file), ".") && yaml.IsFile(file) {
			files = append(files, file)
		}
	}
	return files
}

// load takes the download of a remote chart.
func (r Ref) load(ctx context.Context, p packed, keyring string) (_ *Chart, err error) {
	var c *helm.Chart
	var folder string
	switch stat, statErr := confine.Stat(r.Location); {
	case r.IsRemote():
	case errors.Is(statErr, fs.ErrNotExist):
		return nil, errors.New(`there is no such file or folder; correct the path, or for repo/chart run "helm repo add" first`)
	case statErr != nil:
		return nil, statErr
	case stat.IsDir():
		folder = r.Location
	case filepath.Base(r.Location) == yaml.ChartFile:
		folder = filepath.Dir(r.Location)
	default:
		p, err = readPacked(r.Location)
	}
	switch {
	case err != nil:
	case folder == "":
		c, err = p.load(ctx, keyring)
	case keyring != "":
		err = errors.New(`a folder has no provenance to verify; name the archive that "helm package --sign" makes`)
	default:
		c, err = loadFolder(folder)
	}
	if err != nil {
		return nil, err
	}
	return r.describe(c, folder), nil
}

func (r Ref) checkInstallable(c *helm.Chart, folder string) error {
	switch m, missing := c.Metadata, strings.Join(subchart.Missing(c), ", "); {
	case m.APIVersion != helm.APIVersionV1 && m.APIVersion != helm.APIVersionV2:
		return fmt.Errorf("its %s has apiVersion %q; only v1 and v2 are known", yaml.ChartFile, m.APIVersion)
	case m.Type == "library":
		return errors.New("it is a library chart, which has no objects of its own; release a chart that depends on it")
	case missing != "" && folder != "" && r.Within != "":
		return remedy.Errorf("its charts/ folder lacks %s; publish them with it, or %s", missing, remedy.UpdateDependencies)
	case missing != "" && folder != "":
		return remedy.Errorf(`its charts/ folder lacks %s; run "helm dependency build %s", or %s`,
			missing, folder, remedy.UpdateDependencies)
	case missing != "":
		return fmt.Errorf(`its charts/ folder lacks %s; pack it again with "helm package --dependency-update"`, missing)
	}
	return nil
}
