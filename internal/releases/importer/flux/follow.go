package flux

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
)

const maxKustomizations = 2000

// A cluster has what Flux would apply from one folder.
type cluster struct {
	*reader
	name string
	// path is the folder's, from the top of the repository.
	path string

	kustomizations []*kustomization
	helmReleases   []*helmRelease
	// objects has Flux's resources, Secrets and ConfigMaps. The first to be applied counts.
	objects   map[id]*object
	artifacts map[id]*artifact
	deferred  deferred
	trees     map[id]*tree
	ownURLs   []string
}

// A kustomization is one of Flux's. It is built once its source is known, and applied once its variables are.
type kustomization struct {
	*object
	node
	spec kustomizationSpec

	tree           *tree
	built, applied bool
	// incomplete is set if some of its objects could not be fetched.
	incomplete bool
	written    []manifest.Object
	objects    []*object
	vars       *variables

	children     []*kustomization
	helmReleases []*helmRelease
}

// follow starts with the Kustomization that "flux bootstrap" would make. If the folder has its own, it starts over with that.
func (c *cluster) follow(ctx context.Context) error {
	root := &kustomization{object: &object{Object: manifest.Object{
		Namespace: bootstrapName, Name: bootstrapName, File: filepath.Join(c.Repo, c.path),
	}}}
	root.spec = kustomizationSpec{Path: c.path, Prune: true, SourceRef: reference{Kind: "GitRepository", Name: bootstrapName}}
	c.ownURLs = remotesOf(c.Repo)
	c.startAt(root)
	c.build(ctx, root)
	for _, written := range root.written {
		own := &kustomization{object: &object{Object: written, written: written}}
		if written.Group() != kustomizeGroup || decodeSpec(written.JSON, &own.spec) != nil {
			continue
		}
		if path.Join(".", own.spec.Path) == c.path && (c.path != "." || own.spec.SourceRef.Name == bootstrapName) {
			c.startAt(own)
			break
		}
	}
	for c.step(ctx) {
		if len(c.kustomizations) > maxKustomizations {
			return fmt.Errorf("%s leads to more than the limit of %d Kustomizations; import a part of it", root.File, maxKustomizations)
		}
	}
	if len(c.kustomizations) == 1 && len(c.kustomizations[0].written) == 0 && len(c.Refused) == 0 {
		return fmt.Errorf("%s has no manifests that Flux would read; name a cluster's folder, such as clusters/staging", root.File)
	}
	return context.Cause(ctx)
}

func (c *cluster) startAt(root *kustomization) {
	c.kustomizations, c.artifacts, c.trees = []*kustomization{root}, map[id]*artifact{}, map[id]*tree{}
	c.objects = map[id]*object{root.id(): root.object}
}

// step does what can be done for certain. Failing that, it takes what is still unknown to be made outside the repository.
func (c *cluster) step(ctx context.Context) bool {
	build := func(k *kustomization) { c.build(ctx, k) }
	for _, next := range []struct {
		ready func(k *kustomization) bool
		do    func(k *kustomization)
	}{
		{func(k *kustomization) bool { return k.built && !k.applied && c.knowsVariables(k) }, c.apply},
		{func(k *kustomization) bool { return !k.built && c.knowsSource(k.target(k.spec.SourceRef)) }, build},
		{func(k *kustomization) bool { return k.built && !k.applied }, c.apply},
		{func(k *kustomization) bool { return !k.built }, build},
	} {
		if i := slices.IndexFunc(c.kustomizations, next.ready); i >= 0 && ctx.Err() == nil {
			next.do(c.kustomizations[i])
			return true
		}
	}
	return false
}

func (c *cluster) knowsVariables(k *kustomization) bool {
	return !slices.ContainsFunc(k.spec.PostBuild.SubstituteFrom, func(r keysReference) bool {
		return c.objects[id{r.Kind, k.Namespace, r.Name}] == nil
	})
}

// apply substitutes a Kustomization's objects, and takes up those that lead further.
func (c *cluster) apply(k *kustomization) {
	k.applied, k.vars = true, c.variablesOf(k)
	for _, written := range k.written {
		o := &object{Object: written, written: written, holder: k}
		if err := k.vars.substitute(o); err != nil {
			c.Refuse(o.origin(), "%v", err)
			continue
		}
		k.objects = append(k.objects, o)
		if !isFluxResource(o.Object) && !hasKeys(o.Object) {
			continue
		}
		if first := c.objects[o.id()]; first != nil {
			if first.holder != nil && (o.Kind == "HelmRelease" || o.Kind == "Kustomization") && !sameSpec(first, o) {
				c.Refuse(o.origin(), "two Kustomizations apply it with different specs; leave it to one of them")
			}
			continue
		}
		c.objects[o.id()] = o
		c.takeUp(k, o)
	}
}

func (c *cluster) takeUp(k *kustomization, o *object) {
	switch o.Kind {
	case "Kustomization":
		child := &kustomization{object: o}
		if c.decode(o, &child.spec) && c.staysHere(o, child.spec.reconciled) {
			k.children, c.kustomizations = append(k.children, child), append(c.kustomizations, child)
		}
	case "HelmRelease":
		h := &helmRelease{object: o}
		if c.decode(o, &h.spec) && c.staysHere(o, h.spec.reconciled) {
			k.helmReleases, c.helmReleases = append(k.helmReleases, h), append(c.helmReleases, h)
		}
	case "ArtifactGenerator":
		c.addArtifacts(o)
	}
}

func (c *cluster) staysHere(o *object, spec reconciled) bool {
	if spec.KubeConfig != nil {
		c.Refuse(o.origin(), "its kubeConfig sends it to another cluster; move it to a folder for that cluster, without kubeConfig")
	}
	return spec.KubeConfig == nil
}

// describe gives each Kustomization and HelmRelease its options and its place in the order.
func (c *cluster) describe(ctx context.Context) {
	c.link()
	for _, h := range c.helmReleases {
		c.describeHelmRelease(ctx, h)
	}
	claims := map[manifest.Identity]*object{}
	for _, k := range c.inOrder() {
		c.describeKustomization(k, claims)
	}
}

func (c *cluster) addMembers() {
	add := func(o *object, n *node, substituted ...string) {
		if !n.isRelease {
			return
		}
		m := importer.Member{OwnedBy: n.release, Cluster: c.name, Needs: n.nearest(), Options: n.options, From: o.origin()}
		c.settle(&m, substituted...)
		c.Members = append(c.Members, m)
	}
	for _, k := range c.inOrder() {
		add(k.object, &k.node, "substituteNested", "kustomize")
		for _, h := range k.helmReleases {
			add(h.object, &h.node, "substituteNested", "values", "patches")
		}
	}
}
