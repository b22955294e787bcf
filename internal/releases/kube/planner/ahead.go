package planner

import (
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// In a stack, a release is planned as if those that it needs had been applied.

// definedAhead returns the plan that brings a kind's CRD, or changes it, if there is one.
func (p *Planner) definedAhead(key typeKey) (definition, *Planner) {
	for _, ahead := range slices.Backward(p.Ahead) {
		d, ok := ahead.defined()[key]
		if it := ahead.Items[kinds.DefinitionRef(d.resource)]; ok && (it == nil || it.Content != release.ContentMatches) {
			return d, ahead
		}
	}
	return definition{}, nil
}

// checkAhead judges a custom resource by the schema that a release ahead of it brings, which the server does not have yet.
// It reports whether there is one.
func (p *Planner) checkAhead(it *managed.Item) bool {
	if client.IsBuiltIn(it.Ref.Group) {
		return false
	}
	d, from := p.definedAhead(typeKey{it.Source.APIVersion, it.Source.Kind})
	if from == nil {
		return false
	}
	it.Unvalidated = fmt.Sprintf("its CRD comes with release %s, so only that schema has judged it", from.owner.Release)
	mutated := p.wants(func(other *managed.Item) bool { return other.Ref.Kind == "MutatingWebhookConfiguration" })
	for _, v := range object.Violations(it.Wanted(), object.Schema(object.Decoded(d.crd.JSON), d.resource.Version)) {
		if v.Missing && mutated {
			p.warn("%s: %s, unless a webhook fills it in", it.Ref, v.Text)
		} else {
			p.fault(it.Fault(fmt.Sprintf("%s, by the schema that release %s brings", v.Text, from.owner.Release)))
		}
	}
	return true
}

// makesNamespace reports a namespace that exists once the plan is carried out.
func (p *Planner) makesNamespace(name string) bool {
	it := p.Items[kinds.NamespaceRef(name)]
	return it != nil && it.Source != nil || p.CreateNamespace && name == p.owner.Namespace
}

// Outlook tells a chart what the plans are about to write.
func Outlook(ahead []*Planner) manifest.Outlook {
	outlook := manifest.Outlook{Manager: marks.FieldManager}
	for _, p := range ahead {
		outlook.Kinds = append(outlook.Kinds, slices.Concat(kindsOf(p.defined()), aggregatedVersions(p.Input.Objects))...)
	}
	outlook.Objects = func(group, kind string) (objects []map[string]any) {
		for _, p := range ahead {
			if p.MakeNamespace && group == "" && kind == kinds.Namespace {
				objects = append(objects, object.Map{"apiVersion": "v1", "kind": kind, "metadata": object.Map{"name": p.owner.Namespace}})
			}
			for _, it := range p.Wanted {
				if it.Ref.Group == group && it.Ref.Kind == kind && it.Content != release.ContentMatches {
					objects = append(objects, it.Body(it.Live.Load(), p.owner, "0"))
				}
			}
		}
		return objects
	}
	return outlook
}

// Unhealthy names an object of the record that was not healthy when it was read, and says why. It is empty if all were.
func (p *Planner) Unhealthy() string {
	var found []string
	for _, it := range p.Items {
		switch l := it.Live.Load(); {
		case !it.Known() || it.Expired():
		case it.Unread != nil:
			found = append(found, it.Ref.String()+" cannot be read")
		case l == nil:
			found = append(found, it.Ref.String()+" is missing")
		case !l.NoWait && !l.Health.State.Passes():
			found = append(found, fmt.Sprintf("%s is %s", it.Ref, l.Health.State))
		}
	}
	if len(found) == 0 {
		return ""
	}
	return slices.Min(found)
}

// Defines reports a plan that writes a CRD.
func (p *Planner) Defines() bool {
	return slices.ContainsFunc(p.Wanted, func(it *managed.Item) bool {
		return it.Ref.Kind == client.Definitions.Kind && it.Content != release.ContentMatches
	})
}

// DefinedKinds is the [manifest.Outlook.Kinds] of some objects.
func DefinedKinds(objects []manifest.Object) []string {
	return append(kindsOf(definedTypes(objects)), aggregatedVersions(objects)...)
}

// aggregatedVersions lists each "group/version" of an APIService. Only its server knows its kinds.
func aggregatedVersions(objects []manifest.Object) (versions []string) {
	for _, o := range objects {
		if o.Kind == "APIService" && kinds.GroupOf(o.APIVersion) == "apiregistration.k8s.io" {
			spec := object.Get[object.Map](object.Decoded(o.JSON), "spec")
			versions = append(versions, object.Get[string](spec, "group")+"/"+object.Get[string](spec, "version"))
		}
	}
	return versions
}

func kindsOf(defined map[typeKey]definition) (kinds []string) {
	for key := range defined {
		kinds = append(kinds, key.apiVersion+"/"+key.kind)
	}
	return kinds
}
