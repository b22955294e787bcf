package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/internal/render"
	"github.com/lockstep-fleet/lockstep/release"
)

// typeKey is a kind as a source names it.
type typeKey struct{ apiVersion, kind string }

// typeInfo is what the cluster and the source's CRDs say of a typeKey.
type typeInfo struct {
	resource client.Resource
	served   *client.Resource
	problem  string
}

// resolve gives each object its identity as the server will see it. Generated
// names are derived from seed, so that a plan shows the name that is applied.
func (s *survey) resolve(ctx context.Context, objects []render.Object, seed string) error {
	types, err := s.resolveTypes(ctx, objects)
	if err != nil {
		return err
	}
	generated := map[string]int{}
	for i := range objects {
		source := &objects[i]
		info := types[typeKey{source.APIVersion, source.Kind}]
		it := &item{source: source, resource: info.resource, served: info.served, hash: shortHash(source.JSON, 12),
			ref: release.OwnerRef{Group: groupOf(source.APIVersion), Kind: source.Kind, Name: source.Name}}
		if info.resource.Namespaced {
			it.ref.Namespace = cmp.Or(source.Namespace, s.owner.Namespace)
		}
		if source.Name == "" {
			generated[it.hash]++
			it.ref.Name = fmt.Sprintf("%.57s%s", source.GenerateName, shortHash(fmt.Append(nil, s.owner, seed, it.hash, generated[it.hash]), 3))
		}
		if problem := cmp.Or(info.problem, checkObject(it)); problem != "" {
			s.fault(it.fault(problem))
		} else if first := s.items[it.ref]; first != nil {
			s.fault(it.fault("it is in the source twice; the first is at " + first.source.Place()))
		} else {
			s.items[it.ref] = it
			s.wanted = append(s.wanted, it)
		}
	}
	s.resolveDependencies()
	return nil
}

func (s *survey) resolveTypes(ctx context.Context, objects []render.Object) (map[typeKey]*typeInfo, error) {
	types := map[typeKey]*typeInfo{}
	for _, o := range objects {
		if key := (typeKey{o.APIVersion, o.Kind}); types[key] == nil {
			types[key] = &typeInfo{}
		}
	}
	err := forEach(ctx, s.Concurrency, slices.Collect(maps.Keys(types)), func(ctx context.Context, key typeKey) error {
		info := types[key]
		res, served, err := s.client.Resource(ctx, key.apiVersion, key.kind)
		if err == nil && served {
			info.resource, info.served = res, &res
			return nil
		}
		if err == nil {
			res, served, err = s.client.AnyVersion(ctx, groupOf(key.apiVersion), key.kind)
		}
		if ofCluster(ctx, err) {
			return err
		} else if err != nil {
			info.problem = fmt.Sprintf("the cluster cannot say whether it serves %s: %v", key.apiVersion, err)
		} else if served {
			info.served = &res
		}
		return nil
	})
	var defined map[typeKey]client.Resource
	for key, info := range types {
		if err != nil || info.resource.Kind != "" || info.problem != "" {
			continue
		}
		if defined == nil {
			defined = definedTypes(objects)
		}
		var ok bool
		if info.resource, ok = defined[key]; ok {
			continue
		}
		info.problem = fmt.Sprintf("the cluster has no kind %s in %s; check the spelling, or add its CRD to the source", key.kind, key.apiVersion)
		if info.served != nil {
			info.problem = fmt.Sprintf("the cluster does not serve %s in %s; it does in %s", key.kind, key.apiVersion, info.served.APIVersion())
		}
	}
	return types, err
}

// definedTypes lists the kinds that the source's own CRDs will serve.
func definedTypes(objects []render.Object) map[typeKey]client.Resource {
	defined := map[typeKey]client.Resource{}
	for _, o := range objects {
		if o.Kind+"."+groupOf(o.APIVersion) != kindCRD {
			continue
		}
		spec := object.Get[object.Map](decoded(o.JSON), "spec")
		for _, version := range object.Maps(spec, "versions") {
			res := client.Resource{
				Group: object.Get[string](spec, "group"), Version: object.Get[string](version, "name"),
				Kind: object.Get[string](spec, "names", "kind"), Plural: object.Get[string](spec, "names", "plural"),
				Namespaced: spec["scope"] == "Namespaced",
			}
			if version["served"] == true {
				defined[typeKey{res.APIVersion(), res.Kind}] = res
			}
		}
	}
	return defined
}

// checkObject finds what the server would accept and Lockstep would misread.
func checkObject(it *item) string {
	if it.ref.Namespace != "" {
		if err := validateNamespace(it.ref.Namespace); err != nil {
			return err.Error()
		}
	}
	if kindOf(it.ref) == "Secret" && (strings.HasPrefix(it.ref.Name, "lockstep-head.") || strings.HasPrefix(it.ref.Name, "lockstep-chunk.")) {
		return "its name is reserved for Lockstep's own records"
	}
	for _, key := range slices.Sorted(maps.Keys(it.source.Annotations)) {
		allowed, known := annotationValues[key]
		if value := it.source.Annotations[key]; allowed != nil && !slices.Contains(allowed, value) {
			return fmt.Sprintf("annotation %s is %.40q; it must be %q or %q", key, value, allowed[0], allowed[1])
		}
		// A misspelt one would silently protect or order nothing.
		if strings.HasPrefix(key, "lockstep.dev/") && !known {
			return fmt.Sprintf("annotation %.80s is not one of Lockstep's; check its spelling", key)
		}
	}
	return ""
}

// annotationValues lists our annotations, with their values if those are fixed.
var annotationValues = map[string][]string{
	annotationReclaim:   {string(release.ReclaimRetain), string(release.ReclaimDelete)},
	annotationWait:      {"true", "false"},
	annotationDependsOn: nil, annotationToken: nil, "lockstep.dev/sandbox": nil,
}
