// Package kube runs releases on one Kubernetes cluster: it joins the packages below it
// into the operations on a release, alone or as a fleet's member. It prints nothing:
// outcomes are returned as data. Each of those packages imports only the ones after it:
//
//	upkeep, applier, planner, repair, snapshot, inuse, record, managed, marks, kinds, helmstore, state, wait, health
package kube

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/helmstore"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
)

// Cluster is a connection to one cluster.
type Cluster struct {
	client *client.Client
}

// Connect sends no request.
func Connect(config *rest.Config) (*Cluster, error) {
	c, err := client.New(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	return &Cluster{client: c}, nil
}

// Renewed returns the connection for one operation of a process that outlives what
// it has discovered; see [client.Client.Renewed].
func (c *Cluster) Renewed() *Cluster { return &Cluster{client: c.client.Renewed()} }

// Client returns the connection, for requests that concern no release.
func (c *Cluster) Client() *client.Client { return c.client }

// identify gives the UID of kube-system or, where that is hidden, the address.
func identify(ctx context.Context, c *client.Client) (string, error) {
	raw, err := c.Get(ctx, client.Namespaces.At("", "kube-system"))
	if client.IsForbidden(err) {
		return c.Server(), nil
	}
	return object.Get[string](object.Decoded(raw), "metadata", "uid"), err
}

// ID is how a ledger knows the cluster.
func (c *Cluster) ID(ctx context.Context) (string, error) { return identify(ctx, c.client) }

// IsAddress reports the ID of a cluster whose kube-system is hidden.
func IsAddress(id string) bool { return strings.Contains(id, "://") }

// Freeze makes changes to the cluster refuse, until Unfreeze.
func (c *Cluster) Freeze(ctx context.Context, reason, actor string) error {
	return freeze.Set(ctx, c.client, freeze.Freeze{Reason: reason, Actor: actor})
}

// Unfreeze returns the freeze that it has lifted, or nil if there was none.
func (c *Cluster) Unfreeze(ctx context.Context) (*freeze.Freeze, error) {
	return freeze.Lift(ctx, c.client)
}

// List returns each release in a namespace, or in all if it is empty, and an error
// for each whose record cannot be read.
func (c *Cluster) List(ctx context.Context, namespace string) (releases []state.Listed, unreadable []error, err error) {
	if namespace != "" {
		if err := kinds.ValidateNamespace(namespace); err != nil {
			return nil, nil, err
		}
	}
	releases, unreadable, err = state.List(ctx, c.client, namespace)
	for i := range releases {
		record.KeyDigests(releases[i].UID, &releases[i].Latest)
	}
	return releases, unreadable, err
}

// HelmReleases lists Helm's releases in a namespace, or in all if it is empty.
func (c *Cluster) HelmReleases(ctx context.Context, namespace string) ([]helmstore.Name, error) {
	return helmstore.Installed(ctx, c.client, namespace, "")
}
