package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/memo"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// An Exporter reads sources for other machines to render. It decrypts nothing, and
// reads once what several specs share. It is safe for concurrent use.
type Exporter struct {
	Loader *Loader
	// Put keeps items, and returns their digest. Messages call them what.
	Put func(what string, items []disk.Item) (digest string, _ error)

	records memo.Map[string, record]
	charts  memo.Map[string, string]
}

// A record is one reading, with the digests of the charts and the addresses of the trees that it has led to.
type record struct {
	digest string
	charts []string
	trees  map[string]string
}

// An export is one call of Export.
type export struct {
	*Exporter
	place   *place
	result  Portable
	digests []string
}

// Export also returns the digests of all that the result needs. It leaves out the spec's Rules.
//
// A file that cannot be read is no error here. The record has the failure, which the importer reports as [Loader.Load] does.
func (e *Exporter) Export(ctx context.Context, spec Spec) (_ Portable, digests []string, _ error) {
	if confine.Active() {
		return Portable{}, nil, errors.New("a preview sends nothing to a worker, which would render it with the cluster's secrets")
	}
	p, err := e.Loader.locate(ctx, spec)
	if err != nil {
		return Portable{}, nil, err
	}
	x := &export{Exporter: e, place: p, result: Portable{
		Release: spec.Release, Namespace: spec.Namespace, Origin: p.origin(ctx), Trees: map[string]string{},
		Reshape: spec.Reshape, Edits: p.edits, Passes: p.passes, ChartOnly: spec.ChartOnly,
		Quiet: p.builder().Quiet, ShowsSecrets: spec.ShowsSecrets, NoLiveSecrets: e.Loader.References.NoLiveSecrets,
	}}
	s := &x.result
	s.Reshape.Kustomize, s.Reshape.Passes = nil, nil
	if p.tree != nil {
		s.Tree = p.tree.Dir
	}
	if p.ref.IsChart() {
		err = x.ofChart(ctx, spec)
	} else {
		err = x.ofManifests(ctx)
	}
	if err == nil {
		err = x.ofReshape(ctx, spec.Reshape)
	}
	if err != nil {
		return Portable{}, nil, p.reword(err)
	}
	maps.Copy(s.Trees, p.trees())
	s.Records = slices.Compact(slices.Sorted(slices.Values(s.Records)))
	return *s, slices.Compact(slices.Sorted(slices.Values(append(x.digests, s.Records...)))), nil
}

// record adds to the result what read asks of its place's disk. Readings with the same name and key are the same.
func (x *export) record(ctx context.Context, what, key string, read func(*place) error) error {
	r, err := x.records.Do(ctx, what+"\n"+key, func() (r record, err error) {
		var charts []string
		var refused error
		from := x.place
		p := &place{loader: from.loader, ref: from.ref, trust: from.trust, tree: from.tree,
			globs: from.globs, edits: from.edits, unfilled: from.unfilled, disk: disk.Record()}
		p.remotes = recordedRemotes{p, func(c *chart.Chart) (sentChart, error) {
			sent, err := x.putChart(ctx, c, true)
			charts, refused = append(charts, sent.Items), cmp.Or(refused, err)
			return sent, err
		}}
		err = read(p)
		if err = cmp.Or(context.Cause(ctx), err, refused); err != nil {
			return r, p.reword(err)
		}
		r.trees, r.charts = p.trees(), charts
		r.digest, err = x.Put(from.shown(what), p.disk.Items())
		return r, err
	})
	x.result.Records, x.digests = append(x.result.Records, r.digest), append(x.digests, r.charts...)
	maps.Copy(x.result.Trees, r.trees)
	return err
}

func (x *export) putChart(ctx context.Context, c *chart.Chart, withSchemas bool) (sentChart, error) {
	digest, err := x.charts.Do(ctx, fmt.Sprint(c.Digest, c.Folder != "", withSchemas), func() (string, error) {
		items := x.Loader.fetcher.Items(ctx, c, withSchemas)
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		return x.Put("chart "+c.Location, items)
	})
	return sentChart{digest, c.About()}, err
}

func (x *export) ofManifests(ctx context.Context) error {
	from, location := x.place, x.place.ref.Location
	kind, err := kindOf(location, from.sourceBuilder())
	if err != nil {
		return unreadable(location, err)
	}
	x.result.Kind, x.result.Location = kind, location
	key := fmt.Sprintf("%s %q %q %p", kind, from.edits, from.globs, from.trust.Pins)
	return x.record(ctx, "source "+yaml.Name(location), key, func(p *place) (err error) {
		plain := yaml.Reader{Globs: p.globs, Disk: p.disk}
		switch kind {
		case "kustomize":
			err = p.sourceBuilder().Gather(ctx, location)
		case "folder":
			err = plain.Gather(ctx, location)
		case "file":
			_, err = (&yaml.Budget{Disk: p.disk}).Read(ctx, location, nil)
		case "stdin":
			_, err = (&yaml.Budget{Disk: p.disk}).Read(ctx, location, p.loader.stdin())
		}
		return unreadable(location, err)
	})
}

func (x *export) ofChart(ctx context.Context, spec Spec) error {
	p, s := x.place, &x.result
	if spec.Target.ShareGenerated {
		return errors.New("generated values cannot be shared with a cluster that a worker renders for; " +
			"stop sharing them, and give them as values")
	}
	c, err := x.Loader.fetcher.Open(ctx, p.ref, p.trust)
	if err != nil {
		return err
	}
	if s.Chart, err = x.putChart(ctx, c, !spec.Target.SkipSchemaValidation); err != nil {
		return err
	}
	x.digests = append(x.digests, s.Chart.Items)
	s.Kind, s.Target, s.Values = chartKind, spec.Target, spec.Values
	s.DropValues = spec.Ref.Wording.Phrase(remedy.Remedy{Action: remedy.DropValues})
	if s.Values.Layers, s.ValuesFrom, err = p.findValues(ctx, spec, c); err != nil {
		return err
	}
	return x.ofValues(ctx)
}

// ofValues records each file by itself, since each cluster has another choice of them. It takes the credentials out of their names.
func (x *export) ofValues(ctx context.Context) error {
	s := &x.result
	var files []string
	send := func(layer *chart.Layer) {
		if layer.Text == nil && layer.JSON == "" {
			files = append(files, layer.File)
		}
		layer.File, layer.InGit = chart.Public(layer.File), ""
	}
	for i := range s.Values.Layers {
		send(&s.Values.Layers[i])
	}
	for i, e := range s.ValuesFrom {
		if e.Ref.Kind == "" {
			send(&s.ValuesFrom[i].File)
		} else if err := x.ofReference(ctx, e.Ref); err != nil {
			return err
		}
	}
	s.Values.Files, s.Values.SetFile = slices.Clone(s.Values.Files), slices.Clone(s.Values.SetFile)
	for i, file := range s.Values.Files {
		files, s.Values.Files[i] = append(files, file), chart.Public(file)
	}
	for i, text := range s.Values.SetFile {
		for _, file := range chart.FilesToSet(text) {
			if chart.Public(file) != file && !strings.Contains(text, file) {
				return fmt.Errorf("the credentials cannot be taken out of %s for a worker; write its special characters as %%XX",
					download.WithoutCredentials(file))
			}
			files, s.Values.SetFile[i] = append(files, file), strings.Replace(s.Values.SetFile[i], file, chart.Public(file), 1)
		}
	}
	for _, file := range files {
		if err := x.ofValuesFile(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

func (x *export) ofValuesFile(ctx context.Context, file string) error {
	flags, key := chart.ValueFlags{Fetcher: &x.Loader.fetcher, Pins: x.place.trust.Pins}, file
	if strings.Contains(file, "://") {
		key = fmt.Sprintf("%s %p", file, flags.Pins)
	}
	return x.record(ctx, "values file "+yaml.Name(download.WithoutCredentials(file)), key, func(p *place) error {
		_, _ = p.disk.Ask(chart.ValuesQuestion(chart.Public(file)), func() ([]byte, error) { return flags.Read(ctx, file, p.loader.stdin()) })
		return nil
	})
}

func (x *export) ofReference(ctx context.Context, ref keyref.Ref) error {
	if ref.IsLive() {
		return nil
	}
	return x.record(ctx, "file "+ref.File, "", func(p *place) error {
		_, _ = (&yaml.Budget{Disk: p.disk}).Read(ctx, ref.File, nil)
		return nil
	})
}

func (x *export) ofReshape(ctx context.Context, r Reshape) error {
	for _, ref := range r.From {
		if err := x.ofReference(ctx, ref); err != nil {
			return err
		}
	}
	passes := x.place.passes
	// A chart's passes may have variables in their paths. Those of references are not known here.
	if x.result.Kind == chartKind && r.substitutes() {
		if run, _, err := x.Loader.variables(ctx, Reshape{Variables: r.Variables}, keyref.Cluster{}); err == nil {
			if filled, err := x.place.filledPasses(run); err == nil {
				passes = filled
			}
		}
	}
	for _, pass := range passes {
		what := "patch " + pass.Location
		if pass.Edits != nil {
			what = "the patches at " + pass.Edits[0].Origin
		}
		key := fmt.Sprintf("%q %q %p", pass.Edits, x.result.Tree, x.place.trust.Pins)
		if err := x.record(ctx, what, key, func(p *place) error { return p.passBuilder(pass).GatherPass(ctx, pass) }); err != nil {
			return err
		}
	}
	return nil
}

// trees returns the address of each folder that has been renamed.
func (p *place) trees() map[string]string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	trees := map[string]string{}
	for pair := range slices.Chunk(p.renames, 2) {
		if _, known := trees[pair[0]]; !known && !strings.HasSuffix(pair[0], string(filepath.Separator)) {
			trees[pair[0]] = pair[1]
		}
	}
	return trees
}

// recordedRemotes has a place's disk record or replay what a kustomization fetches.
type recordedRemotes struct {
	place *place
	// put is nil in a replay.
	put func(*chart.Chart) (sentChart, error)
}

func chartQuestion(r chart.Ref) string {
	return fmt.Sprintf("chart %q %q %q %q %t", r.Repo, r.Location, r.Version, r.Shown, r.Devel)
}

func (r recordedRemotes) Chart(ctx context.Context, ref chart.Ref) (c *chart.Chart, _ error) {
	p := r.place
	sent, err := disk.Value(p.disk, chartQuestion(ref), func() (_ sentChart, err error) {
		if c, err = p.Chart(ctx, ref); err != nil {
			return sentChart{}, err
		}
		return r.put(c)
	})
	if err != nil || !p.disk.Replays() {
		return c, err
	}
	return p.receive(ctx, sent)
}

func (r recordedRemotes) File(ctx context.Context, address string) ([]byte, error) {
	return r.place.disk.Ask("download "+address, func() ([]byte, error) { return r.place.File(ctx, address) })
}

func (r recordedRemotes) Base(ctx context.Context, a git.Address) (dir, top string, _ error) {
	base, err := disk.Value(r.place.disk, fmt.Sprintf("base %q %q %q", a.URL, a.Ref, a.Path), func() (base sentBase, err error) {
		base.Dir, base.Top, err = r.place.Base(ctx, a)
		return base, err
	})
	return base.Dir, base.Top, err
}
