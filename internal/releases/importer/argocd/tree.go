package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer/argocd/appset"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const maxDepth = 20

// A tree is what one Argo CD deploys.
type tree struct {
	*reader
	// environment names the cluster in which it runs, if there are several trees.
	environment string
	root        *node
	nodes       map[string]*node
	// clusters are by name.
	clusters map[string]appset.Cluster
	// live has the objects of a live cluster by their keys, and owned has its Applications by that of their ApplicationSet.
	live  map[string]*object
	owned map[string][]*object
	// An ApplicationSet waits for the Applications, which may bring the Secrets of more clusters.
	applications, sets []*node
}

// A node is an Application or an ApplicationSet.
type node struct {
	*object
	tree     *tree
	parent   *node
	children []*node
	depth    int
	// dropped is set for one that was given, and has turned out to be another's child.
	dropped bool
	// notes are kept apart until it is known that it stays.
	notes importer.Platform

	app   *application
	set   *appset.Spec
	parts []*part
}

func (n *node) refuse(format string, args ...any) { n.notes.Refuse(n.from, format, args...) }
func (n *node) leave(format string, args ...any)  { n.notes.Leave(n.from, format, args...) }

func (r *reader) grow(ctx context.Context, objects []*object, live bool) *tree {
	t := &tree{reader: r, nodes: map[string]*node{}, clusters: map[string]appset.Cluster{}}
	t.root = &node{tree: t}
	if live {
		t.live, t.owned = map[string]*object{}, map[string][]*object{}
		for _, o := range objects {
			t.live[o.key()] = o
			for _, owner := range o.Metadata.OwnerReferences {
				key := owner.Kind + " " + o.namespace() + "/" + owner.Name
				t.owned[key] = append(t.owned[key], o)
			}
		}
	}
	t.root.adopt(objects)
	for len(t.applications)+len(t.sets) > 0 && ctx.Err() == nil {
		queue, read := &t.applications, (*node).readApplication
		if len(t.applications) == 0 {
			queue, read = &t.sets, (*node).readSet
		}
		n := (*queue)[0]
		*queue = (*queue)[1:]
		if !n.dropped && !n.isSkipped() {
			read(n, ctx)
		}
	}
	return t
}

// all yields each parent before its children.
func (t *tree) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { t.root.walk(yield) }
}

func (n *node) walk(yield func(*node) bool) bool {
	return !slices.ContainsFunc(n.children, func(child *node) bool { return !child.dropped && (!yield(child) || !child.walk(yield)) })
}

func (n *node) isSkipped() (skipped bool) {
	for _, pattern := range n.tree.Skip {
		if matches, _ := path.Match(pattern, n.Metadata.Name); matches {
			n.tree.skipped[pattern], skipped = true, true
			n.leave("it is skipped, as you asked")
		}
	}
	return skipped
}

// adopt makes children of the Applications and ApplicationSets among some objects.
func (n *node) adopt(objects []*object) {
	t := n.tree
	t.bindCheckouts(objects)
	for _, o := range objects {
		if c, isCluster := o.cluster(); isCluster {
			if _, known := t.clusters[c.Name]; !known {
				t.clusters[c.Name] = c
			}
		} else if o.deploys() {
			n.addChild(cmp.Or(t.live[o.key()], o))
		}
	}
}

func (n *node) addChild(o *object) {
	t := n.tree
	child := &node{object: o, tree: t, parent: n, depth: n.depth + 1}
	switch old := t.nodes[o.key()]; {
	case old == nil:
	case n.descendsFrom(old):
		// An app of apps may deploy itself.
		return
	case old.parent == t.root && n != t.root:
		old.drop()
	case reflect.DeepEqual(old.Spec, o.Spec):
		return
	default:
		n.notes.Refuse(o.from, "another of this name, at %s, says something else; import only one of them",
			textfile.Place(old.from.File, old.from.Line))
		return
	}
	if child.depth > maxDepth || len(t.nodes) >= appset.MaxApplications {
		n.notes.Refuse(o.from, "it is past the limit of %d Applications, nested %d deep; import a part", appset.MaxApplications, maxDepth)
		return
	}
	t.nodes[o.key()], n.children = child, append(n.children, child)
	if o.Kind == "Application" {
		t.applications = append(t.applications, child)
	} else {
		t.sets = append(t.sets, child)
	}
}

func (n *node) descendsFrom(other *node) bool {
	return n == other || n.parent != nil && n.parent.descendsFrom(other)
}

func (n *node) drop() {
	for _, child := range n.children {
		if !child.dropped {
			child.drop()
		}
	}
	n.dropped = true
	delete(n.tree.nodes, n.key())
}

func (n *node) readSet(ctx context.Context) {
	set := &appset.Spec{}
	if !n.decode(n.Spec, set, always) {
		return
	}
	n.set = set
	n.leave("its Applications are written out as they are now; a new cluster, folder or file adds no release")
	if n.tree.live != nil {
		n.adopt(n.tree.owned[n.key()])
		return
	}
	generated, err := set.Expand(ctx, appset.Inputs{
		Clusters: n.knownClusters,
		Repository: func(url, revision string) (fs.FS, []string, error) {
			repo := n.repository(ctx, url, revision)
			if repo.dir == "" {
				return nil, nil, errors.New("it needs the files of " + download.WithoutCredentials(url) + " at " + cmp.Or(revision, "HEAD") +
					"; give a checkout of that, as URL=DIR")
			}
			l, err := n.tree.list(repo.dir)
			if err != nil {
				return nil, nil, err
			}
			return l.root.FS(), l.paths, nil
		},
	})
	if err != nil {
		n.refuse("%v", err)
		return
	} else if len(generated) == 0 {
		n.leave("its generators yield no Application")
	}
	var objects []*object
	for _, application := range generated {
		text, _ := json.Marshal(map[string]any{"apiVersion": n.APIVersion, "kind": "Application",
			"metadata": application["metadata"], "spec": application["spec"]})
		o, err := parseObject(text, n.from.File, n.from.Line)
		if err != nil || o.Metadata.Name == "" || strings.ContainsAny(o.Metadata.Name, "{<") {
			n.refuse("its template gives the name %.80q, or other metadata that is malformed; check its parameters", o.Metadata.Name)
			return
		}
		o.Metadata.Namespace = n.Metadata.Namespace
		objects = append(objects, o)
	}
	n.adopt(objects)
}

func (n *node) knownClusters(selects bool) (known []appset.Cluster, _ error) {
	if len(n.tree.clusters) == 0 && n.tree.Live == nil {
		if selects {
			return nil, errors.New("it selects clusters, and none is known; give a file with the clusters' Secrets too, or read the live cluster")
		}
		n.leave("no cluster's Secret was given, so its generator yields only the cluster of Argo CD")
	}
	for _, name := range slices.Sorted(maps.Keys(n.tree.clusters)) {
		known = append(known, n.tree.clusters[name])
	}
	return known, nil
}

func (o *object) syncWave() int {
	wave, _ := strconv.ParseInt(o.Metadata.Annotations["argocd.argoproj.io/sync-wave"], 10, 32) // Argo CD takes any other for 0.
	return int(wave)
}
