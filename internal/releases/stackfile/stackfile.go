// Package stackfile reads the file that names a fleet's clusters and waves, and a stack's releases. It
// finds all that is wrong with one in a single pass, and asks a cluster or a hub only to discover clusters.
//
// It walks YAML nodes, not decoded structs, so that each fault has a line. A
// new key needs an entry in shape.go or option.go, docs/fleet.schema.json and
// docs/reference/fleet-file.md; a test holds the three together.
//
// Of Lockstep it may import release, textfile, source, rollout, window, probe and kube/health.
package stackfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
	"github.com/lockstep-fleet/lockstep/release"
)

// MaxReleases bounds those of a stack.
const MaxReleases = 500

const (
	maxFileBytes = 4 << 20
	maxClusters  = 5000
	maxWaves     = 100
	maxChecks    = 20
	maxMembers   = 20_000
	// An override's index must fit in a byte.
	maxOverrides     = 100
	maxExpandedBytes = 128 << 20
	// These are the limits of a release's record and of its requests.
	maxHistory, maxConcurrency = 200, 256
	// A selector is matched against every cluster.
	maxSelectorBytes = 1024

	maxFaults = 10_000
	// Looking for a near miss costs a pass over the names, so only as many
	// faults get one as are printed.
	maxSuggestions = 100
)

// File is a valid fleet file.
type File struct {
	Path string
	// Clusters has the home first, and the rest in the file's order.
	Clusters []Cluster
	// Waves is never empty: a file without waves has one, named "all". One that awaits its first target is left out.
	Waves []releases.Wave
	// WaveOf has each cluster's wave, by its context.
	WaveOf map[string]string
	// Checks has what the waves only name, by the name of the wave.
	Checks map[string][]Check
	// Requires lists the releases that must be deployed first. An empty namespace
	// means that of the release that requires them.
	Requires []release.OwnedBy
	// Stack is nil for a file without releases.
	Stack *Stack
	// Unlisted is set for a stack without the key clusters, which has those of [Options.Chosen].
	Unlisted bool
	// Discovers is set if the clusters can change while the file does not.
	Discovers bool
	// Listed has what each entry of clusterAPI has found, and what the hub has said of the file's targets.
	Listed map[string][]Cluster `json:"-"`
}

// Cluster is a member of a fleet. Its local paths are joined to the file's
// folder, so they are relative if File.Path is.
type Cluster struct {
	// Context is its name: that of a context or, if Target is set, of a target that a worker offers through the hub.
	Context string
	Target  bool
	Labels  map[string]string
	// Vars has those that its wave's checks use.
	Vars   map[string]string
	Values []string
	// Source is empty for a cluster that takes the command's.
	Source string
	Line   int
	// Kubeconfig is set for a cluster that Cluster API has. It holds credentials, and one context, which is named Context.
	Kubeconfig *api.Config `json:"-"`
}

// Kind is "context" or "target".
func (c Cluster) Kind() string {
	if c.Target {
		return "target"
	}
	return "context"
}

// KubeconfigOr returns the kubeconfig that has the cluster's context: its own, or else the user's.
func (c Cluster) KubeconfigOr(users *api.Config) *api.Config { return cmp.Or(c.Kubeconfig, users) }

// OneWave returns a fleet whose clusters all change together.
func OneWave(clusters []Cluster) *File {
	const all = "all"
	file := &File{Clusters: clusters, Waves: []releases.Wave{{Name: all}}, WaveOf: map[string]string{}}
	for _, c := range clusters {
		file.WaveOf[c.Context] = all
	}
	return file
}

// ClustersOf returns the contexts of a wave, in the order of Clusters.
func (f *File) ClustersOf(wave string) (contexts []string) {
	for _, c := range f.Clusters {
		if f.WaveOf[c.Context] == wave {
			contexts = append(contexts, c.Context)
		}
	}
	return contexts
}

// Check is run during a wave's soak. It has either Probe or CEL.
type Check struct {
	// Name is unique within the wave.
	Name              string
	Interval, Timeout time.Duration
	// FailureLimit is how many failures in a row are borne.
	FailureLimit int
	// Probe is a probe.Command, probe.HTTP or probe.Prometheus, by value.
	Probe probe.Probe
	CEL   *health.Expectation
}

// ParseRequirement reads the "name" or "namespace/name" of a required release.
func ParseRequirement(text string) (release.OwnedBy, error) {
	required := release.OwnedBy{Release: text}
	if namespace, name, ok := strings.Cut(text, "/"); ok {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return release.OwnedBy{}, fmt.Errorf("%.80q does not start with a valid namespace; write NAME or NAMESPACE/NAME", text)
		}
		required = release.OwnedBy{Namespace: namespace, Release: name}
	}
	if err := release.ValidateName(required.Release); err != nil {
		return release.OwnedBy{}, err
	}
	return required, nil
}

// Options are what a file is read against.
type Options struct {
	// Contexts are the kubeconfig's. If they are nil, any context is accepted, and patterns match Known and Chosen.
	Contexts, Known []string
	// Chosen are the clusters of a stack that lists none. Without any, it has one whose context is empty.
	Chosen []string
	// ChosenTargets are those of them that are targets.
	ChosenTargets []string
	// BadKubeconfig, if set, is the error for a file that has any cluster but targets.
	BadKubeconfig error
	// Partial lets a pattern match nothing, for a caller that wants only the Chosen clusters.
	Partial bool
	// WithoutSources is for a caller that loads no source. The releases' files and credentials may then be missing.
	WithoutSources bool
	// Getenv gives the credentials of sources. Without it, none is set.
	Getenv func(name string) string
	// Dial gives the way to a management cluster. Without it, clusterAPI finds only what an earlier file has Listed.
	Dial   func(context string) (*rest.Config, error)
	Listed map[string][]Cluster
	// Targets gives the hub's targets that are clusters, by name. It is called only for a file that has targets.
	// Without it, any name is accepted, and only what an earlier file has Listed has the hub's labels or can be selected.
	Targets func(context.Context) (map[string]Target, error)
	// Offline is for a caller that reaches no cluster. It does without Targets if that fails.
	Offline bool
	// Warn, if set, hears of discovered clusters that are left out, and of a hub that is done without.
	Warn func(warning string)
}

// Read is [Options.Read] with nothing but the kubeconfig's contexts.
func Read(path string, contexts []string) (*File, error) {
	return Options{Contexts: contexts}.Read(context.Background(), path)
}

// Read reads the fleet or stack file at path. The error is a [textfile.Faults], in the order of the lines,
// unless it is that of Targets or BadKubeconfig.
func (o Options) Read(ctx context.Context, path string) (*File, error) {
	raw, err := wholefile.Read(path, maxFileBytes)
	if err != nil {
		return nil, textfile.Faults{textfile.Faultf(0, "the file cannot be read: %v; check the path", textfile.WithoutPath(err))}.In(path)
	}
	return o.Parse(ctx, path, raw)
}

// Parse is [Options.Read] for a file that would have raw in it.
func (o Options) Parse(ctx context.Context, path string, raw []byte) (*File, error) {
	r := newReader(path, o)
	return r.parse(raw, func(root *yaml.Node) *File { return r.file(ctx, root) })
}

func (r *reader) parse(raw []byte, read func(root *yaml.Node) *File) (*File, error) {
	var file *File
	if root := r.document(raw); root != nil {
		file = read(root)
	}
	if r.failure != nil {
		return nil, r.failure
	}
	if len(r.faults) > 0 {
		slices.SortStableFunc(r.faults, func(a, b textfile.Fault) int { return cmp.Compare(a.Line, b.Line) })
		return nil, r.faults
	}
	return file, nil
}

// document returns the file's one document, or nil after a fault that hides the others.
func (r *reader) document(raw []byte) *yaml.Node {
	if len(raw) > maxFileBytes {
		r.refuseLine(0, "the file is larger than %d MiB; check that it is a fleet or stack file, or split it", maxFileBytes>>20)
		return nil
	}
	documents, err := textfile.Parse(r.path, raw)
	r.faults, _ = errors.AsType[textfile.Faults](err)
	switch {
	case len(documents) == 1:
		return documents[0].Root
	case len(documents) > 1:
		r.refuse(documents[1].Root, `a second document starts here, but the file may have only one; remove the "---" above, or split the file`)
	case err == nil && r.forWorkers:
		r.refuseLine(1, `the file is empty; list its waves, as in "waves: [{name: all}]"`)
	case err == nil:
		r.refuseLine(1, `the file is empty; list its clusters, as in "clusters: [{context: east}]"`)
	}
	return nil
}

func (r *reader) file(ctx context.Context, root *yaml.Node) *File {
	m, ok := r.mapping(field{"the file", root}, fileShape)
	if !ok {
		return nil
	}
	r.text(m.get("$schema"))
	r.defaultVars = r.vars(m.get("vars"))
	unlisted := isStack(m) && !m.get("clusters").given()
	var members []member
	if unlisted {
		members = r.unlisted(ctx, m)
	} else {
		members = r.clusters(ctx, m)
	}
	members = r.homeFirst(m.get("home"), members)
	var clusters []Cluster
	for _, c := range members {
		if !c.doubtful {
			clusters = append(clusters, c.Cluster)
		}
	}
	if len(members) == 0 && len(r.vacancies) > 0 {
		r.refuseLine(r.vacancies[0].line, `targets matches nothing, and the file has no other cluster; "lockstep target list" shows the labels`)
	} else if len(clusters) == 0 && r.refusals == 0 {
		r.refuse(m.get("clusters").Node, "no entry of clusters matches the chosen context; choose another")
	}
	file := OneWave(clusters)
	file.Path, file.Unlisted, file.Discovers, file.Listed = r.path, unlisted, r.discovers, r.listed
	if list := m.get("waves"); list.given() {
		file.Waves, file.WaveOf, file.Checks = r.waves(list, members)
		for i, c := range file.Clusters {
			file.Clusters[i].Vars = r.checksVars[c.Context]
		}
	}
	if isStack(m) {
		file.Stack = r.stack(m, members)
		return file
	}

	seen := map[release.OwnedBy]bool{}
	for _, item := range r.oneOrMore(m.get("requires")) {
		if requirement, ok := r.releaseName(item, "requires"); ok && !seen[requirement] {
			seen[requirement] = true
			file.Requires = append(file.Requires, requirement)
		}
	}
	return file
}

// Load reads a source with the values of a cluster of file, or the source that the cluster has in its place.
func (c Cluster) Load(
	ctx context.Context, l *source.Loader, spec source.Spec, config *rest.Config, file string,
) (manifest.Rendered, error) {
	spec.Ref.Location = cmp.Or(c.Source, spec.Ref.Location)
	spec.Values.Files = slices.Concat(spec.Values.Files, c.Values)
	in, err := l.Load(ctx, spec, config)
	if err == nil && in.Render == nil && len(c.Values) > 0 {
		return manifest.Rendered{}, textfile.Faults{{File: file, Line: c.Line,
			Cause: fmt.Sprintf("values are for charts, and %s is not one; give cluster %s a source of its own", spec.Ref.Location, c.Context)}}
	}
	return in, err
}

// Sent is the spec that Load would read, for a target, whose worker is the one to find out whether that is a chart.
func (c Cluster) Sent(spec source.Spec) source.Spec {
	spec.Ref.Location, spec.Values.Files = cmp.Or(c.Source, spec.Ref.Location), slices.Concat(spec.Values.Files, c.Values)
	if len(c.Values) > 0 {
		spec.ChartOnly = "the key values of cluster " + c.Context
	}
	return spec
}

// Fault points at a cluster's line, if the fleet has a file.
func (f *File) Fault(c Cluster, cause string) error {
	if f.Path == "" {
		return errors.New(cause)
	}
	return textfile.Faults{{File: f.Path, Line: c.Line, Cause: cause}}
}
