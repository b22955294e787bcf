// Package rivals is what a takeover asks of a cluster about the other tools in it: Helm, Argo CD and Flux. Each question has
// one answer, which is found here for a cluster that is dialled, and by the same code in the worker for a target.
//
// It may import deploy, and what that may.
package rivals

import (
	"context"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/helmstore"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/release"
)

// Cluster answers with views of package gitops, and so with no secret. It is safe for concurrent use.
type Cluster struct {
	own *deploy.Cluster
	// line is set for a target.
	line *whole.Line
	// purpose is for the hub's audit log.
	purpose string
}

// Dialled is for a cluster that is no target.
func Dialled(c *deploy.Cluster) *Cluster { return &Cluster{own: c} }

// Open begins one session for the reads of all the targets, which end closes. It names each that is away or forbidden.
func Open(ctx context.Context, clusters []*deploy.Cluster, purpose string) (opened []*Cluster, end func(), _ error) {
	intent := releases.Intent{Verb: releases.VerbPlan, Detail: purpose}
	var queue releases.Queue
	for _, c := range clusters {
		if c.IsTarget() {
			queue, intent.Targets = c.Queue(), append(intent.Targets, c.Name)
		}
	}
	var session *remote.Operation
	if queue != nil {
		session = remote.Begin(ctx, queue, intent)
	}
	var failures releases.Failures
	for _, c := range clusters {
		one := &Cluster{own: c, purpose: purpose}
		if c.IsTarget() {
			one.line = &whole.Line{Operation: session, Cluster: c.Name}
			if _, err := one.line.Connect(ctx); err != nil {
				failures = append(failures, releases.Failure{Cluster: c.Name, Err: err})
			}
		}
		opened = append(opened, one)
	}
	if len(failures) > 0 {
		session.Close()
		return nil, nil, failures
	}
	return opened, session.Close, nil
}

func found[T any](items []T, err error) (whole.Found[T], error) {
	if client.IsForbidden(err) {
		return whole.Found[T]{Forbidden: err.Error()}, nil
	}
	return whole.Found[T]{Items: items}, err
}

// Controllers lists the resources of one of [gitops.Kinds].
func (c *Cluster) Controllers(ctx context.Context, kind release.OwnerRef) (whole.Found[object.Map], error) {
	if c.line != nil {
		return whole.Controllers.Ask(ctx, c.line, kind)
	}
	return found(gitops.List(ctx, c.own.Client(), kind))
}

// Controller is nil for one that is gone.
func (c *Cluster) Controller(ctx context.Context, ref release.OwnerRef) (object.Map, error) {
	if c.line != nil {
		return whole.Controller.Ask(ctx, c.line, ref)
	}
	return gitops.Get(ctx, c.own.Client(), ref)
}

// Namespace returns the marks of one, and nil if it is absent or may not be read.
func (c *Cluster) Namespace(ctx context.Context, name string) (object.Map, error) {
	if c.line != nil {
		return whole.Namespace.Ask(ctx, c.line, name)
	}
	raw, err := c.own.Client().Get(ctx, client.Namespaces.At("", name))
	if client.IsForbidden(err) {
		return nil, nil
	} else if raw == nil {
		return nil, err
	}
	return gitops.Marks(object.Decoded(raw)), err
}

// Helms lists Helm's releases in a namespace, or in all if it is empty.
func (c *Cluster) Helms(ctx context.Context, namespace string) (whole.Found[deploy.HelmRelease], error) {
	if c.line != nil {
		return whole.Helms.Ask(ctx, c.line, namespace)
	}
	return found(c.own.HelmReleases(ctx, namespace))
}

// WasHelms reports a release whose Helm records a migration has hidden in a namespace.
func (c *Cluster) WasHelms(ctx context.Context, name deploy.HelmRelease) (bool, error) {
	if c.line != nil {
		return whole.WasHelms.Ask(ctx, c.line, name)
	}
	return helmstore.HasHidden(ctx, c.own.Client(), name.Namespace, name.Name)
}

// Frozen returns the cluster's freeze, if it has one.
func (c *Cluster) Frozen(ctx context.Context) (*freeze.Freeze, error) {
	if c.line != nil {
		return whole.Frozen.Ask(ctx, c.line, whole.None{})
	}
	return freeze.Get(ctx, c.own.Client())
}

// Suspend is [gitops.Patch] for a takeover.
func (c *Cluster) Suspend(ctx context.Context, ref release.OwnerRef, patch object.Map) (stale bool, _ error) {
	return c.patch(ctx, whole.Suspend, "suspend", ref, patch)
}

// Restore is [gitops.Patch] for an eject.
func (c *Cluster) Restore(ctx context.Context, ref release.OwnerRef, patch object.Map) (stale bool, _ error) {
	return c.patch(ctx, whole.Restore, "restore", ref, patch)
}

// patch has a session of its own on a target, so that the audit log has each write.
func (c *Cluster) patch(
	ctx context.Context, call whole.Call[whole.Patch, bool], verb string, ref release.OwnerRef, patch object.Map,
) (stale bool, _ error) {
	if c.line == nil {
		return gitops.Patch(ctx, c.own.Client(), ref, patch)
	}
	t := whole.Target{Job: whole.Job{Cluster: c.own.Name}, Queue: c.own.Queue(), Detail: c.purpose + ": " + verb + " " + ref.String()}
	return call.Do(ctx, t, whole.Patch{Ref: ref, Merge: patch})
}
