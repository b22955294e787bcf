package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Member is a release of the stack in one cluster.
type Member struct {
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
	Release   string `json:"release"`
	// Helm says that it is taken from Helm, or handed back, with its history.
	Helm bool `json:"helm"`
	// Controllers are those that manage its objects, or did.
	Controllers []release.OwnerRef `json:"controllers"`
	// Objects counts those that exist, and are taken.
	Objects int `json:"objects,omitzero"`
	// Changes are those beyond the marks of ownership.
	Changes []Change `json:"changes,omitempty"`

	place   deploy.Member
	belongs bool
	cluster *cluster
	// latest is Lockstep's record of it, if there is one.
	latest *deploy.Listed
	// storage is the namespace in which Helm has its records, or would.
	storage  string
	migrates bool
	// instances are the names that its Applications put in a label.
	instances []string
}

// Name is what messages call it.
func (m *Member) Name() string { return m.place.Name }

func (m *Member) owner() release.OwnedBy {
	return release.OwnedBy{Namespace: m.Namespace, Release: m.Release}
}

func (m *Member) heldBy(kind string) bool {
	return slices.ContainsFunc(m.Controllers, func(ref release.OwnerRef) bool { return ref.Kind == kind })
}

func (m *Member) add(c *Controller) {
	if !slices.Contains(m.Controllers, c.OwnerRef) {
		m.Controllers = append(m.Controllers, c.OwnerRef)
		if c.Kind == gitops.Application {
			m.instances = append(m.instances, c.Name, c.Namespace+"_"+c.Name)
		}
	}
}

// readMembers reads the records of some of a stack's members, with one list for each namespace.
func readMembers(ctx context.Context, all clusters, places []deploy.StackMember) (members []*Member, _ error) {
	byNamespace := map[[2]string][]*Member{}
	var groups [][2]string
	for _, place := range places {
		m := &Member{Context: place.Cluster, Namespace: place.Namespace, Release: place.Release, Controllers: []release.OwnerRef{},
			place: place.Member, belongs: place.Belongs, cluster: all.named(place.Cluster), storage: place.Namespace}
		key := [2]string{m.Context, m.Namespace}
		if byNamespace[key] == nil {
			groups = append(groups, key)
		}
		members, byNamespace[key] = append(members, m), append(byNamespace[key], m)
	}
	return members, client.ForEach(ctx, atOnce, groups, func(ctx context.Context, key [2]string) error {
		listed, _, err := all.named(key[0]).List(ctx, deploy.Query{Namespace: key[1]})
		if err != nil {
			return fmt.Errorf("list the releases of namespace %s in %s: %w", key[1], key[0], err)
		}
		for _, m := range byNamespace[key] {
			if i := slices.IndexFunc(listed, func(l *deploy.Listed) bool { return l.Name == m.Release }); i >= 0 {
				m.latest = listed[i]
			}
		}
		return nil
	})
}

// helmReleases has the HelmReleases of all clusters by the releases that they make.
func (all clusters) helmReleases() map[release.OwnedBy][]*Controller {
	made := map[release.OwnedBy][]*Controller{}
	for _, in := range all {
		for _, c := range in.controllers {
			if c.Kind == gitops.HelmRelease {
				owner, _ := c.helmRelease()
				made[owner] = append(made[owner], c)
			}
		}
	}
	return made
}

// findHelm looks for the member among Helm's releases, wherever one of the HelmReleases would store it.
func (m *Member) findHelm(ctx context.Context, helmReleases []*Controller) error {
	var namespaces []string
	for _, c := range helmReleases {
		if _, storage := c.helmRelease(); c.cluster == m.cluster || !c.local() {
			namespaces = append(namespaces, storage)
		}
	}
	for _, namespace := range append(namespaces, m.Namespace) {
		found, err := m.cluster.rivals.Helms(ctx, namespace)
		if err != nil {
			return err
		} else if found.Forbidden != "" {
			return errors.New(found.Forbidden)
		}
		if slices.Contains(found.Items, deploy.HelmRelease{Namespace: namespace, Name: m.Release}) {
			m.Helm, m.storage = true, namespace
			break
		}
	}
	migrated := m.latest != nil && m.latest.Operation == release.OperationMigrate && m.latest.Deployed != 0
	m.migrates = m.Helm && (m.latest == nil || m.latest.Deployed == 0)
	if m.Helm && !m.migrates && !migrated {
		return fmt.Errorf("both Helm and Lockstep have a release %s; finish its eject, or delete the record that is out of date", m.owner())
	}
	m.Helm = m.Helm || migrated
	return nil
}
