// Package following keeps what a stack's follower knows beyond the ledger, in the annotations of the Lease that
// elects it. That is what became of the commits that made no revision. If the Lease is lost, the follower starts
// again from the ledger, and plans those commits once more.
//
// It may import release, and the kube client and object packages.
package following

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	format = 1
	// LeasePrefix and a stack's name make that of its follower's Lease.
	LeasePrefix = "lockstep-follow."
	// Label is on each such Lease, with any value.
	Label = "lockstep.dev/follower"

	keyRecord   = "lockstep.dev/following"
	keyRetry    = "lockstep.dev/retry"
	keyWake     = "lockstep.dev/wake"
	keyPreviews = "lockstep.dev/previews"
)

// State is what has become of a commit.
type State string

// The states. A commit is Waiting for something that passes by itself, and Parked or Halted until a person acts.
const (
	Waiting  State = "waiting"
	Running  State = "running"
	Approval State = "approval"
	Parked   State = "parked"
	Halted   State = "halted"

	Committed State = "committed"
	// Unchanged is a commit that the clusters already agree with.
	Unchanged State = "unchanged"
	// Refused is one that has been turned down before any write.
	Refused    State = "refused"
	Reverted   State = "reverted"
	Superseded State = "superseded"
	// Held is one that a person's change, such as a rollback, has come after.
	Held State = "held"
)

// Standing is how one commit stands.
type Standing struct {
	Commit release.Commit `json:"commit"`
	State  State          `json:"state"`
	// Revision is the stack's, if the commit has made one. Wave is the one that waits.
	Revision int    `json:"revision,omitempty"`
	Wave     string `json:"wave,omitempty"`
	// Cause says why, in a sentence or more that has no secret.
	Cause string `json:"cause,omitempty"`
	// Rewritten marks one that is refused because it was force-pushed.
	Rewritten bool `json:"rewritten,omitempty"`
}

// Record is written only by the leader.
type Record struct {
	Format     int    `json:"format"`
	Repository string `json:"repository"`
	// Path is that of the stack's file there.
	Path string `json:"path,omitempty"`
	// Target is the commit that the stack is to have, and After the number of the ledger's last revision when it became so.
	Target release.Commit `json:"target,omitzero"`
	After  int            `json:"after,omitempty"`
	// Head is the latest commit of the branch. It is ahead of Target while it waits to be promoted, or if it was force-pushed.
	Head release.Commit `json:"head,omitzero"`
	// Standings has those of Head, Target and the commits between them and Floor.
	Standings []Standing `json:"standings,omitempty"`
	// Floor is the last commit that needs no more work, and so is any before it.
	Floor string `json:"floor,omitempty"`
	// Level is the last commit that the clusters have agreed with, and LevelAt the ID of the revision that they were at.
	Level   string `json:"level,omitempty"`
	LevelAt string `json:"levelAt,omitempty"`
	// Told is the number of the last revision whose end has been reported, and Retried the last request that has been met.
	Told    int   `json:"told,omitempty"`
	Retried Retry `json:"retried,omitzero"`
	// Problem is what keeps the follower from seeing its branch.
	Problem string `json:"problem,omitempty"`
}

// Of returns how a commit stands. Its State is empty if that is unknown.
func (r *Record) Of(commit string) Standing {
	for _, s := range r.Standings {
		if s.Commit.ID == commit {
			return s
		}
	}
	return Standing{}
}

// Retriable returns the commit that a retry would be about. Its State is empty if there is none.
func (r *Record) Retriable() Standing {
	if head := r.Of(r.Head.ID); head.Rewritten {
		return head
	}
	switch target := r.Of(r.Target.ID); target.State {
	case Waiting, Halted, Refused, Reverted, Superseded, Held:
		return target
	}
	return Standing{}
}

// Retry is a person's request to try a commit again.
type Retry struct {
	Commit string `json:"commit"`
	Actor  string `json:"actor"`
	// At tells one request from the next.
	At string `json:"at"`
}

// Follower is what a Lease says.
type Follower struct {
	Record
	// Leader is the replica that holds the Lease, if one does and has renewed it in time.
	Leader string `json:"leader,omitempty"`
	Retry  Retry  `json:"retry,omitzero"`
	Drift  Drift  `json:"drift,omitzero"`
	// Woken changes when another replica has heard of a push.
	Woken string `json:"-"`
	// Previews has what has been said on each open pull request, by its number.
	Previews map[int]Preview `json:"-"`
}

// Parse reads a Lease as of now. A garbled record reads as an empty one.
func Parse(raw []byte, now time.Time) (*Follower, error) {
	var lease struct {
		Metadata struct {
			Name, Namespace string
			Annotations     map[string]string
		}
		Spec struct {
			HolderIdentity       string
			LeaseDurationSeconds int
			RenewTime            time.Time
		}
	}
	if err := json.Unmarshal(raw, &lease); err != nil {
		return nil, err
	}
	notes := lease.Metadata.Annotations
	f := &Follower{Woken: notes[keyWake]}
	err := json.Unmarshal([]byte(notes[keyRecord]), &f.Record)
	if f.Format > format {
		return nil, fmt.Errorf("the Lease %s/%s has format %d, and this Lockstep reads up to %d; upgrade it",
			lease.Metadata.Namespace, lease.Metadata.Name, f.Format, format)
	} else if err != nil {
		f.Record = Record{}
	}
	_ = json.Unmarshal([]byte(notes[keyRetry]), &f.Retry)
	_ = json.Unmarshal([]byte(notes[keyDrift]), &f.Drift)
	_ = json.Unmarshal([]byte(notes[keyPreviews]), &f.Previews)
	// The two times come from different clocks, and this is only for display.
	if now.Sub(lease.Spec.RenewTime) < time.Duration(lease.Spec.LeaseDurationSeconds)*time.Second+time.Minute {
		f.Leader = lease.Spec.HolderIdentity
	}
	return f, nil
}

// A Lease is that of one stack's follower, at the stack's home.
type Lease struct {
	Client           *client.Client
	Namespace, Stack string
	// Relay is set, in place of Client, if the home is a target.
	Relay Relay
}

// A Relay reaches one Lease through a worker. Each call returns once its context has ended.
type Relay interface {
	// Get and Watch are [Lease.Raw] and [Lease.WatchRaw], though a watch shows only the changes to annotations.
	Get(context.Context) ([]byte, error)
	Watch(ctx context.Context, seen func(raw []byte)) error
	Annotate(ctx context.Context, key, text string) error
	// Claim replaces the spec if that is still before, which is nil to create the Lease.
	Claim(ctx context.Context, before, after *coordinationv1.LeaseSpec) error
}

// A Writer is who sets an annotation.
type Writer int

// A Replica may be the leader too.
const (
	Leader Writer = iota + 1
	Replica
	Person
)

// WriterOf is zero for an annotation that is not this package's.
func WriterOf(key string) Writer {
	return map[string]Writer{keyRecord: Leader, keyDrift: Leader, keyPreviews: Leader, keyWake: Replica, keyRetry: Person}[key]
}

// Name is the Lease object's.
func (l Lease) Name() string { return LeasePrefix + l.Stack }

// Raw returns the object, or nil.
func (l Lease) Raw(ctx context.Context) ([]byte, error) {
	if l.Relay != nil {
		return l.Relay.Get(ctx)
	}
	return l.Client.Get(ctx, client.Leases.At(l.Namespace, l.Name()))
}

// Read returns nil for a stack that has never been followed.
func (l Lease) Read(ctx context.Context) (*Follower, error) {
	raw, err := l.Raw(ctx)
	if err != nil || raw == nil {
		return nil, err
	}
	return Parse(raw, time.Now())
}

// List names the stacks that have a follower's Lease in a namespace, or in any if it is empty.
func List(ctx context.Context, c *client.Client, namespace string) (stacks []release.OwnedBy, _ error) {
	items, _, err := c.List(ctx, client.Query{Resource: client.Leases, Namespace: namespace, Labels: Label, MetadataOnly: true})
	for _, raw := range items {
		field := func(key string) string { return object.Get[string](object.Decoded(raw), "metadata", key) }
		if stack, ok := strings.CutPrefix(field("name"), LeasePrefix); ok && release.ValidateName(stack) == nil {
			stacks = append(stacks, release.OwnedBy{Namespace: field("namespace"), Release: stack})
		}
	}
	return stacks, err
}

// Watch calls seen with each version, until ctx ends or the cluster fails.
func (l Lease) Watch(ctx context.Context, seen func(*Follower)) error {
	return l.WatchRaw(ctx, func(raw []byte) {
		if f, err := Parse(raw, time.Now()); err == nil {
			seen(f)
		}
	})
}

// WatchRaw is Watch with the objects.
func (l Lease) WatchRaw(ctx context.Context, seen func(raw []byte)) error {
	if l.Relay != nil {
		return l.Relay.Watch(ctx, seen)
	}
	query := client.Query{Resource: client.Leases, Namespace: l.Namespace, Fields: "metadata.name=" + l.Name()}
	return l.Client.Follow(ctx, query, "", client.Follower{Change: func(raw []byte, _ bool) { seen(raw) }, Reset: func(all [][]byte) {
		for _, raw := range all {
			seen(raw)
		}
	}})
}

// MakeNamespace creates the Lease's, if it is missing and the client may.
func (l Lease) MakeNamespace(ctx context.Context) error {
	namespace := object.Encode(object.Map{"apiVersion": "v1", "kind": "Namespace", "metadata": object.Map{"name": l.Namespace}})
	_, err := l.Client.Create(ctx, client.Namespaces.At("", l.Namespace), namespace, client.Write{Manager: "lockstep"})
	if client.IsConflict(err) || client.IsForbidden(err) {
		return nil
	}
	return err
}

// Save writes the record.
func (l Lease) Save(ctx context.Context, r Record) error {
	r.Format = format
	return l.annotate(ctx, keyRecord, r)
}

// A Preview has the starts of the commits that a pull request was last planned for.
type Preview struct {
	Head      string `json:"head"`
	Base      string `json:"base"`
	Commented bool   `json:"commented,omitempty"`
}

// SavePreviews writes them all.
func (l Lease) SavePreviews(ctx context.Context, previews map[int]Preview) error {
	return l.annotate(ctx, keyPreviews, previews)
}

// Wake has the leader look at the repository.
func (l Lease) Wake(ctx context.Context) error { return l.annotate(ctx, keyWake, time.Now()) }

// ErrNotFollowed is returned for a stack that has no follower's Lease.
var ErrNotFollowed = errors.New("the stack has no follower")

// AskRetry has the leader try a commit again, if that is still the one that it would.
func (l Lease) AskRetry(ctx context.Context, commit, actor string) error {
	return l.annotate(ctx, keyRetry, Retry{commit, actor, time.Now().UTC().Format(time.RFC3339Nano)})
}

func (l Lease) annotate(ctx context.Context, key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	} else if l.Relay != nil {
		return l.Relay.Annotate(ctx, key, string(text))
	}
	patch := object.Encode(object.Map{"metadata": object.Map{"annotations": object.Map{key: string(text)}}})
	_, err = l.Client.Patch(ctx, client.Leases.At(l.Namespace, l.Name()), patch, client.Write{Manager: "lockstep", MetadataOnly: true})
	if client.Code(err) == http.StatusNotFound {
		return ErrNotFollowed
	}
	return err
}
