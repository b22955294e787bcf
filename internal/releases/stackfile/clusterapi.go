package stackfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile/clusterapi"
)

// clusterAPI also returns what tells the place of these clusters from another.
func (r *reader) clusterAPI(ctx context.Context, f field, inKubeconfig sets.Set[string]) (_ []Cluster, place string) {
	before := r.refusals
	m, ok := r.mapping(f, clusterAPIShape)
	if !ok {
		return nil, ""
	}
	management, _ := r.word(r.require(m, "context"))
	r.checkContext(m.get("context"), management, inKubeconfig)
	namespace := cmp.Or(r.validName(m.get("namespace"), validateNamespace), "default")
	selector := r.selector(m.get("selector"))
	if r.refusals > before {
		return nil, ""
	}
	place = fmt.Sprintf("namespace %s of %.253q", namespace, management)
	found, err := r.options.Listed[place+selector.String()], error(nil)
	if found == nil {
		found, err = r.listClusters(ctx, management, namespace, selector.String())
	}
	if r.listed[place+selector.String()] == nil {
		r.keepListed(place+selector.String(), found)
	}
	if err != nil {
		r.refuse(f.Node, "cannot discover the clusters in %s: %v", place, err)
	} else if len(found) == 0 {
		r.refuse(f.Node, "clusterAPI finds no cluster in %s; check the namespace and the selector, or remove the entry", place)
	}
	return found, place
}

func (r *reader) listClusters(ctx context.Context, management, namespace, selector string) (found []Cluster, _ error) {
	if r.options.Dial == nil {
		return nil, errors.New("no cluster may be asked here; list the clusters by context")
	}
	config, err := r.options.Dial(management)
	if err != nil {
		return nil, err
	}
	all, err := clusterapi.List(ctx, config, namespace, selector, maxClusters)
	for _, c := range all {
		if c.Kubeconfig == nil {
			r.warn("Cluster %s/%s is not provisioned yet, and is left out", namespace, c.Name)
		} else {
			found = append(found, Cluster{Context: c.Name, Labels: c.Labels, Kubeconfig: c.Kubeconfig})
		}
	}
	return found, err
}

func (r *reader) keepListed(key string, found []Cluster) {
	if r.listed == nil {
		r.listed = map[string][]Cluster{}
	}
	r.listed[key] = append(r.listed[key], found...)
}
