// Package argocd reads Argo CD's Applications and ApplicationSets as a platform.
//
// They make a tree: an ApplicationSet or an app of apps has children. Each Application in it becomes a
// release for each of its sources, and the order among siblings becomes the releases' needs.
//
// Of Lockstep it may import importer, source, release and the shared packages.
package argocd

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer/argocd/appset"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
)

// A Request says what to import.
type Request struct {
	// Files are files, folders, kustomizations, charts or "-".
	Files []string
	Stdin io.Reader
	// Live is where Argo CD runs. It gives the clusters and, without Files, the Applications too.
	Live *Live
	// Checkouts are written DIR or URL=DIR.
	Checkouts []string
	// AnyRevision takes a checkout for every revision of its repository.
	AnyRevision bool
	// Skip has patterns for the names of Applications and ApplicationSets to leave out.
	Skip []string
}

// Live is a cluster to read, in one namespace or in all.
type Live struct {
	Config          *rest.Config
	Name, Namespace string
}

// A reader has what the environments share.
type reader struct {
	Request
	platform  *importer.Platform
	loader    *source.Loader
	fetcher   git.Fetcher
	checkouts []*checkout
	// decrypted has the values that SOPS hid in anything that was read.
	decrypted []string
	skipped   map[string]bool
	listings  map[string]listing
}

// An input is one of the files, or the live cluster.
type input struct {
	name    string
	objects []*object
	live    bool
}

// Read returns the platform. What it cannot carry over is in that, and no error.
func Read(ctx context.Context, request Request) (*importer.Platform, error) {
	r := &reader{Request: request, platform: &importer.Platform{}, skipped: map[string]bool{}, listings: map[string]listing{},
		loader: source.NewLoader(func() io.Reader { return request.Stdin }, nil)}
	defer r.closeListings()
	if err := r.openCheckouts(ctx); err != nil {
		return nil, err
	}
	inputs, err := r.readInputs(ctx)
	if err != nil {
		return nil, err
	}
	var described []input
	var shared, all []*object
	for _, in := range inputs {
		if slices.ContainsFunc(in.objects, (*object).deploys) {
			described = append(described, in)
		} else {
			shared = append(shared, in.objects...)
		}
		all = append(all, in.objects...)
	}
	if len(described) == 0 {
		return nil, errors.New("found no Application or ApplicationSet; name the files that have them")
	}
	r.bindCheckouts(all)

	trees := r.environments(ctx, described, shared)
	if trees == nil {
		trees = []*tree{r.grow(ctx, all, described[0].live)}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r.assemble(trees)
	r.noteCheckouts()
	for _, pattern := range r.Skip {
		if !r.skipped[pattern] {
			r.platform.Leave(importer.Origin{File: pattern}, "nothing has this name, so nothing was skipped for it")
		}
	}
	return r.platform, nil
}

// environments returns a tree for each input, or nil if they are rather the parts of one description.
func (r *reader) environments(ctx context.Context, inputs []input, shared []*object) (trees []*tree) {
	if len(inputs) < 2 {
		return nil
	}
	var names []string
	having := map[string][]*node{}
	for _, in := range inputs {
		t := r.grow(ctx, slices.Concat(shared, in.objects), false)
		for n := range t.all() {
			if n.app != nil && t.isLocal(n.app) {
				having[n.key()] = append(having[n.key()], n)
			}
		}
		trees, names = append(trees, t), append(names, in.name)
	}
	rivals := map[*tree]bool{}
	for _, nodes := range having {
		// An app of apps repeats its children, if their files are given too.
		first := nodes[0]
		if slices.ContainsFunc(nodes[1:], func(n *node) bool { return n.depth == first.depth || !reflect.DeepEqual(n.Spec, first.Spec) }) {
			for _, n := range nodes {
				rivals[n.tree] = true
			}
		}
	}
	if len(rivals) < len(trees) {
		return nil
	}
	for i, name := range distinctParts(names) {
		trees[i].environment = name
	}
	return trees
}

// distinctParts drops the words with which all the paths start or end.
func distinctParts(paths []string) []string {
	words := make([][]string, len(paths))
	for i, path := range paths {
		path, _ = filepath.Abs(strings.TrimSuffix(path, filepath.Ext(path)))
		words[i] = strings.FieldsFunc(appset.Normalize(path), func(c rune) bool { return c == '-' || c == '.' })
	}
	for range 2 {
		for !slices.ContainsFunc(words, func(w []string) bool { return len(w) < 2 || w[0] != words[0][0] }) {
			for i := range words {
				words[i] = words[i][1:]
			}
		}
		for _, w := range words {
			slices.Reverse(w)
		}
	}
	taken, names := map[string]bool{}, make([]string, len(paths))
	for i, w := range words {
		names[i] = freeName(taken, strings.Join(w, "-"))
	}
	return names
}
