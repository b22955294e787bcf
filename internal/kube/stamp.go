package kube

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/release"
)

// What Lockstep writes on an object.
const (
	labelRelease    = "lockstep.dev/release"
	labelNamespace  = "lockstep.dev/release-namespace"
	annotationToken = "lockstep.dev/token"
	// labelFence is on an object only between the two writes of a revert.
	labelFence        = "lockstep.dev/fence"
	annotationHookRun = "lockstep.dev/hook-run"
	// annotationLease is the operator's, on a workload that it starts and stops.
	annotationLease = "lockstep.dev/lease"
	fieldManager    = "lockstep"
)

// What users write on an object.
const (
	annotationDependsOn    = "lockstep.dev/depends-on"
	annotationReclaim      = "lockstep.dev/reclaim"
	annotationWait         = "lockstep.dev/wait"
	annotationReplace      = "lockstep.dev/replace"
	annotationIgnore       = "lockstep.dev/ignore-fields"
	annotationIrreversible = "lockstep.dev/irreversible"
)

// sharedManager is a release's own field manager for shared objects. With one for
// all, each would remove the labels that another had applied.
func sharedManager(owner release.OwnedBy) string {
	return fieldManager + "/" + shortHash([]byte(owner.String()), 6)
}

func selectorFor(owner release.OwnedBy) string {
	return labelRelease + "=" + owner.Release + "," + labelNamespace + "=" + owner.Namespace
}

func stamp(m object.Map, owner release.OwnedBy, token string) {
	object.Set(m, owner.Release, "metadata", "labels", labelRelease)
	object.Set(m, owner.Namespace, "metadata", "labels", labelNamespace)
	object.Set(m, token, "metadata", "annotations", annotationToken)
}

// bookkeeping lists what we, kubectl and the controllers note on an object. It
// is of no interest in a diff, and must not be applied from an exported object.
var bookkeeping = map[string][]string{
	"labels": {labelRelease, labelNamespace, labelFence},
	"annotations": {annotationToken, annotationHookRun, annotationLease, "kubectl.kubernetes.io/last-applied-configuration",
		"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
		"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller"},
}

// Unstamp removes from a live object what Lockstep, kubectl and the controllers
// have noted on it.
func Unstamp(m object.Map) object.Map {
	for group, keys := range bookkeeping {
		for _, key := range keys {
			object.Delete(m, "metadata", group, key)
		}
		if len(object.Get[object.Map](m, "metadata", group)) == 0 {
			object.Delete(m, "metadata", group)
		}
	}
	return m
}

func shortHash(data []byte, bytes int) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:bytes])
}

// live is an object as it was read. It keeps the JSON and a few facts, since
// decoded objects take ten times the memory. Nil stands for an absent object.
type live struct {
	raw          []byte
	name         string
	uid, version string
	owner        *release.OwnedBy
	token        string
	reclaim      release.Reclaim
	terminating  bool
	noWait       bool
	leased       bool
	// hook is set on a hook of ours or Helm's, and hookRun says which run made it.
	hook        bool
	hookRun     string
	fingerprint string
	health      health.Report
}

// observe takes the field manager that an object of each name has.
func observe(raw []byte, manager func(name string) string) (*live, error) {
	if raw == nil {
		return nil, nil
	}
	m, err := object.Decode(raw)
	if err != nil {
		return nil, err
	}
	meta := object.Get[object.Map](m, "metadata")
	label := func(key string) string { return object.Get[string](meta, "labels", key) }
	annotation := func(key string) string { return object.Get[string](meta, "annotations", key) }
	l := &live{
		raw: raw, name: object.Get[string](meta, "name"), uid: object.Get[string](meta, "uid"),
		version: object.Get[string](meta, "resourceVersion"), token: annotation(annotationToken),
		reclaim:     release.Reclaim(cmp.Or(annotation(annotationReclaim), label(annotationReclaim))),
		terminating: meta["deletionTimestamp"] != nil, noWait: annotation(annotationWait) == "false",
		hook: annotation(annotationHook) != "", hookRun: annotation(annotationHookRun), health: health.Of(m),
		leased: annotation(annotationLease) != "",
	}
	l.fingerprint = object.Fingerprint(m, manager(l.name))
	if l.reclaim == "" && strings.EqualFold(strings.TrimSpace(annotation(annotationKeep)), "keep") {
		l.reclaim = release.ReclaimRetain
	}
	if l.name == "" {
		return nil, fmt.Errorf("the server's reply is not an object: its kind is %q", m["kind"])
	}
	if name := label(labelRelease); name != "" {
		l.owner = &release.OwnedBy{Release: name, Namespace: label(labelNamespace)}
	}
	return l, nil
}

func (l *live) stampedBy(owner release.OwnedBy) bool {
	return l != nil && l.owner != nil && *l.owner == owner
}

// object decodes a copy that the caller may change.
func (l *live) object() object.Map {
	if l == nil {
		return nil
	}
	return decoded(l.raw)
}

// decoded is for JSON that has been decoded or generated before.
func decoded(raw []byte) object.Map {
	m, _ := object.Decode(raw)
	return m
}

// receipt is what the record keeps of the server's reply: which object it was,
// and the state of our fields.
func (l *live) receipt() string {
	if l == nil {
		return ""
	}
	receipt := shortHash([]byte(l.uid), 4) + "." + l.fingerprint
	if l.health.SelfDeleting() {
		receipt += selfDeletingMark
	}
	return receipt
}

const selfDeletingMark = ".ttl"

func (l *live) sameObjectAs(receipt string) bool {
	return strings.HasPrefix(receipt, shortHash([]byte(l.uid), 4)+".")
}

// precondition makes a write of m fail unless the object is still l. An apply
// has no "must not exist", but no stored object has version 1, and the server
// ignores the version when it creates.
func (l *live) precondition(m object.Map) object.Map {
	if l == nil {
		object.Set(m, "1", "metadata", "resourceVersion")
		return m
	}
	object.Set(m, l.uid, "metadata", "uid")
	object.Set(m, l.version, "metadata", "resourceVersion")
	return m
}

// unmanagedFingerprint is that of an object on which we own no field.
var unmanagedFingerprint = object.Fingerprint(nil, fieldManager)
