package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// forMigration adjusts Helm's objects to the cluster as it is now: each appears
// once, in a version that is served.
func (p *Planner) forMigration(ctx context.Context, in record.Input) ([]manifest.Object, error) {
	var objects []manifest.Object
	seen := map[release.OwnerRef]bool{}
	for i, o := range slices.Concat(in.Objects, in.Attempted) {
		res, served, err := p.Client.FindKind(ctx, o.APIVersion, kinds.GroupOf(o.APIVersion), o.Kind)
		if err != nil {
			return nil, err
		}
		ref := p.refOf(&o, res)
		if o.IsHook() {
			objects = append(objects, o)
		}
		if o.IsHook() || !served || seen[ref] || o.Name == "" {
			continue
		}
		if i >= len(in.Objects) {
			raw, err := p.Client.Get(ctx, res.At(ref.Namespace, ref.Name))
			if err != nil {
				return nil, err
			} else if marks.HelmOwner(object.Decoded(raw)) != p.owner {
				continue
			}
		}
		if o.APIVersion != res.APIVersion() {
			m := object.Decoded(o.JSON)
			m["apiVersion"] = res.APIVersion()
			o = record.ObjectOf(object.Encode(m), o.File)
		}
		objects, seen[ref] = append(objects, o), true
	}
	return objects, nil
}

// validateMigration stands in for the dry runs: no value is going to change.
func (p *Planner) validateMigration() {
	for _, it := range p.Wanted {
		l := it.Live.Load()
		it.Content = release.ContentDiffers
		if l == nil {
			it.Unvalidated = "it is missing, and stays so until the next apply"
			continue
		}
		m := l.Object()
		it.Predecessors = helmManagers(m)
		switch other := marks.HelmOwner(m); {
		case it.Shared:
			it.Content = release.ContentMatches
		case l.Owner != nil && *l.Owner != p.owner:
			p.fault(it.Fault("it belongs to release " + l.Owner.String()))
		case other.Release != "" && other != p.owner:
			p.fault(it.Fault("it belongs to Helm's release " + other.String()))
		}
	}
}

func helmManagers(m object.Map) []string {
	return append(object.Owners(m, "metadata", "annotations", marks.AnnotationHelmName), "helm", "before-first-apply")
}

// predecessors returns the managers whose fields go with an object that is taken.
func (p *Planner) predecessors(it *managed.Item, live object.Map) []string {
	controllers := slices.DeleteFunc([]string{"kustomize-controller", "argocd-controller"},
		func(manager string) bool { return !object.HasManager(live, manager) })
	switch {
	case it.Shared:
		// Others may have fields on it too, and only the controller that is replaced gives up its own.
		return controllers
	case p.TakingOver && p.Reviewing && marks.HelmOwner(live) == p.owner && len(controllers) == 0:
		// A migration comes before the apply, and takes these.
		return helmManagers(live)
	}
	return object.Predecessors(live, it.Wanted(), it.Manager(p.owner))
}

// rivalOf returns the object through which a GitOps controller manages m. Its
// namespace is empty if m does not say.
func rivalOf(m object.Map) (rival release.OwnerRef, found bool) {
	label := func(key string) string { return object.Get[string](m, "metadata", "labels", key) }
	for group, kind := range map[string]string{"kustomize.toolkit.fluxcd.io": "Kustomization", "helm.toolkit.fluxcd.io": "HelmRelease"} {
		if name := label(group + "/name"); name != "" && (!found || kind == "HelmRelease") {
			rival, found = release.OwnerRef{Group: group, Kind: kind, Namespace: label(group + "/namespace"), Name: name}, true
		}
	}
	app, _, _ := strings.Cut(object.Get[string](m, "metadata", "annotations", "argocd.argoproj.io/tracking-id"), ":")
	if app = cmp.Or(app, label("argocd.argoproj.io/instance")); app == "" && object.HasManager(m, "argocd-controller") {
		app = label("app.kubernetes.io/instance")
	}
	if app == "" {
		return rival, found
	}
	rival = release.OwnerRef{Group: "argoproj.io", Kind: "Application", Name: app}
	if namespace, name, ok := strings.Cut(app, "_"); ok {
		rival.Namespace, rival.Name = namespace, name
	}
	return rival, true
}

// warnOfRivals names the controllers that would undo an adoption.
func (p *Planner) warnOfRivals(ctx context.Context, plan *release.Plan) {
	if p.TakingOver {
		return
	}
	counts, helm := map[release.OwnerRef]int{}, map[release.OwnedBy]int{}
	for _, change := range plan.With(release.ActionAdopt) {
		m := p.Items[change.Ref].Live.Load().Object()
		if rival, found := rivalOf(m); found {
			counts[rival]++
		} else if owner := marks.HelmOwner(m); owner.Release != "" && !p.Migrating {
			helm[owner]++
		}
	}
	for owner, n := range helm {
		p.warn("Helm lists %d of the adopted objects, and would change or delete them; take its whole release with %s",
			n, p.Record.Wording.Phrase(remedy.Remedy{Action: remedy.Migrate, Release: owner.Release, Namespace: owner.Namespace}))
	}
	for rival, n := range counts {
		if !p.mayFightBack(ctx, rival) {
			continue
		}
		step := fmt.Sprintf("suspend it first: `flux suspend %s %s -n %s`", strings.ToLower(rival.Kind), rival.Name, rival.Namespace)
		if rival.Kind == "Application" {
			step = fmt.Sprintf("stop its automated sync first: `argocd app set %s --sync-policy none`", rival.Name)
		}
		p.warn("%s manages %d of the adopted objects, and will fight back; %s", rival, n, step)
	}
}

// mayFightBack is false only if the rival is seen to be suspended or gone. An
// Application may live in another cluster, so not finding one shows nothing.
func (p *Planner) mayFightBack(ctx context.Context, rival release.OwnerRef) bool {
	argo := rival.Kind == "Application"
	res, served, err := p.Client.AnyVersion(ctx, rival.Group, rival.Kind)
	if err != nil || !served {
		return err != nil || argo
	}
	found, _, err := p.Client.List(ctx, client.Query{Resource: res, Namespace: rival.Namespace, Fields: "metadata.name=" + rival.Name})
	for _, raw := range found {
		spec := object.Get[object.Map](object.Decoded(raw), "spec")
		automated := object.Get[object.Map](spec, "syncPolicy", "automated")
		if argo && automated != nil && automated["enabled"] != false || !argo && spec["suspend"] != true {
			return true
		}
	}
	return err != nil || argo && len(found) == 0
}
