package followed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxRaces bounds the tries of a write to a Lease that others keep changing.
const maxRaces = 10

var write = client.Write{Manager: "lockstep", MetadataOnly: true}

// StackOf reads the subject of a session.
func StackOf(subject string) (release.OwnedBy, error) {
	path, isStack := strings.CutPrefix(subject, "stack ")
	namespace, name, _ := strings.Cut(path, "/")
	if !isStack || kinds.ValidateNamespace(namespace) != nil || release.ValidateName(name) != nil {
		return release.OwnedBy{}, fmt.Errorf("the hub has admitted %.200q, which is not a stack", subject)
	}
	return release.OwnedBy{Namespace: namespace, Release: name}, nil
}

// home is the worker's end of one connection.
type home struct {
	server  *rpc.Server
	intent  releases.Intent
	connect func() (*client.Client, error)

	// writing guards serials, which has that of the last note for each key.
	writing sync.Mutex
	serials map[string]int64
}

// Handle adds the calls of a [Line] to a connection.
func Handle(server *rpc.Server, v remote.Visit, connect func() (*client.Client, error)) {
	h := &home{server: server, intent: v.Intent, connect: connect, serials: map[string]int64{}}
	handle(h, callLease, h.lease)
	handle(h, callWatchLease, h.watchLease)
	handle(h, callLedger, h.ledger)
	handle(h, callWatchLedger, h.watchLedger)
	handle(h, callFrozen, h.frozen)
	handle(h, callClaim, h.claim)
	handle(h, callAnnotate, h.annotate)
}

func handle[In, Out any](h *home, call rpc.Call[In, Out], do func(context.Context, following.Lease, In) (Out, error)) {
	call.Handle(h.server, func(ctx context.Context, in In) (out Out, _ error) {
		stack, err := StackOf(h.intent.Subject)
		if err != nil {
			return out, err
		}
		c, err := h.connect()
		if err != nil {
			return out, err
		}
		return do(ctx, following.Lease{Client: c, Namespace: stack.Namespace, Stack: stack.Release}, in)
	})
}

// shown leaves out what others have put on a Lease.
func shown(raw []byte) (*coordinationv1.Lease, error) {
	var l coordinationv1.Lease
	if err := json.Unmarshal(raw, &l); err != nil {
		return nil, err
	}
	maps.DeleteFunc(l.Annotations, func(key, _ string) bool { return following.WriterOf(key) == 0 })
	l.ObjectMeta = metav1.ObjectMeta{Name: l.Name, Namespace: l.Namespace, ResourceVersion: l.ResourceVersion, Annotations: l.Annotations}
	return &l, nil
}

// read returns nil if there is no Lease.
func read(ctx context.Context, at following.Lease) (*coordinationv1.Lease, error) {
	raw, err := at.Raw(ctx)
	if err != nil || raw == nil {
		return nil, err
	}
	return shown(raw)
}

func (h *home) lease(ctx context.Context, at following.Lease, _ none) ([]byte, error) {
	l, err := read(ctx, at)
	if l == nil {
		return nil, err
	}
	return json.Marshal(l)
}

// watchLease keeps renewals from the hub.
func (h *home) watchLease(ctx context.Context, at following.Lease, _ none) (none, error) {
	var last *coordinationv1.Lease
	return none{}, at.WatchRaw(ctx, func(raw []byte) {
		if l, err := shown(raw); err == nil && (last == nil || !maps.Equal(last.Annotations, l.Annotations)) {
			last = l
			h.server.Notify("lease", l)
		}
	})
}

func (h *home) ledger(ctx context.Context, at following.Lease, known string) (stored, error) {
	had := &releases.Ledger{Version: known}
	ledger, err := state.NewStackHome(at.Client, at.Namespace, at.Stack).Load(ctx, had)
	if err != nil || ledger == had {
		return stored{Version: known}, err
	}
	// A digest could confirm a guess at a secret.
	ledger = ledger.Clone()
	for _, r := range ledger.Revisions {
		for i := range r.Parts {
			r.Parts[i].Digest, r.Parts[i].Wanted = "", ""
		}
	}
	return stored{ledger.Version, ledger}, nil
}

func (h *home) watchLedger(ctx context.Context, at following.Lease, _ none) (none, error) {
	return none{}, state.WatchStack(ctx, at.Client, at.Namespace, at.Stack, func() { h.server.Notify("ledger", none{}) })
}

func (h *home) frozen(ctx context.Context, at following.Lease, _ none) (bool, error) {
	found, err := freeze.Get(ctx, at.Client)
	return found != nil, err
}

// patch makes the edit that suits the Lease as it then is. It reports whether there is one.
func patch(ctx context.Context, at following.Lease, edit func(*coordinationv1.Lease) (object.Map, error)) (found bool, _ error) {
	for races := 0; ; races++ {
		l, err := read(ctx, at)
		if l == nil {
			return false, err
		}
		body, err := edit(l)
		if err != nil {
			return true, err
		}
		object.Set(body, l.ResourceVersion, "metadata", "resourceVersion")
		text, err := json.Marshal(body)
		if err == nil {
			_, err = at.Client.Patch(ctx, client.Leases.At(at.Namespace, at.Name()), text, write)
		}
		if !client.IsConflict(err) || races == maxRaces {
			return true, err
		}
	}
}

// claim compares the spec and not the version, so that no annotation costs the leader a renewal.
func (h *home) claim(ctx context.Context, at following.Lease, c claim) (none, error) {
	if h.intent.Verb != releases.VerbFollow || c.After == nil {
		return none{}, errors.New("only a follower stands for election")
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	if c.Before == nil {
		return none{}, create(ctx, at, c.After)
	}
	found, err := patch(ctx, at, func(l *coordinationv1.Lease) (object.Map, error) {
		now, _ := json.Marshal(l.Spec)
		before, _ := json.Marshal(c.Before)
		if !bytes.Equal(now, before) {
			return nil, errors.New("the follower's Lease has changed since it was read")
		}
		return object.Map{"metadata": metadata(at), "spec": c.After}, nil
	})
	if err == nil && !found {
		err = following.ErrNotFollowed
	}
	return none{}, err
}

func metadata(at following.Lease) object.Map {
	return object.Map{"name": at.Name(), "labels": object.Map{following.Label: "true"}}
}

func create(ctx context.Context, at following.Lease, spec *coordinationv1.LeaseSpec) error {
	if err := at.MakeNamespace(ctx); err != nil {
		return err
	}
	body, err := json.Marshal(object.Map{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata(at), "spec": spec})
	if err == nil {
		_, err = at.Client.Create(ctx, client.Leases.At(at.Namespace, at.Name()), body, write)
	}
	return err
}

// annotate fences a note that has waited at the hub: it overwrites neither a later one, nor the next leader's.
func (h *home) annotate(ctx context.Context, at following.Lease, n note) (bool, error) {
	writer := following.WriterOf(n.Key)
	verbs := map[following.Writer]releases.Verb{
		following.Leader: releases.VerbFollow, following.Replica: releases.VerbFollow, following.Person: releases.VerbRetry,
	}
	if verbs[writer] != h.intent.Verb {
		return false, fmt.Errorf("the hub has admitted this session to %s, and not to write %.80q", h.intent.Verb, n.Key)
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	if n.Serial < h.serials[n.Key] {
		return true, nil
	}
	h.serials[n.Key] = n.Serial
	return patch(ctx, at, func(l *coordinationv1.Lease) (object.Map, error) {
		if holder := l.Spec.HolderIdentity; writer == following.Leader && (n.Holder == "" || holder == nil || *holder != n.Holder) {
			return nil, errors.New("this replica no longer holds the follower's Lease")
		}
		return object.Map{"metadata": object.Map{"annotations": object.Map{n.Key: n.Text}}}, nil
	})
}
