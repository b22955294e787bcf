package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

const (
	stackFormat    = 1
	partStack      = "stack"
	partStackChunk = "stack-chunk"
	// The parts of the last inlineRevisions stay in the stack's own Secret, if they pack into inlineParts.
	inlineRevisions = 32
	inlineParts     = 8 << 10
)

// StackHome is a [releases.Home] for a stack, with the stack's lock.
//
// One Secret has the revisions, and names a blob for the parts of each. As with a release's head, blobs
// are written first and never changed, so one swap of that Secret changes the ledger. Each chunk is labelled
// with the serial of the swap that it is for: once that serial is taken, a chunk that is not named never will be.
type StackHome struct {
	client          *client.Client
	namespace, name string
	last            atomic.Pointer[stackReading]

	observed observedLease
	lock     *Lock
}

// stackReading is the ledger's Secret as it was last read or written.
type stackReading struct {
	version string
	// bodies go by their revisions' IDs.
	bodies  map[string]*stackBody
	garbled *garbledLedger
}

type storedStack struct {
	Serial    int              `json:"serial"`
	Revisions []storedRevision `json:"revisions"`
}

type storedRevision struct {
	// Summary has no parts and no graph.
	Summary releases.Revision `json:"summary"`
	Body    blob              `json:"body"`
}

type stackBody struct {
	Parts []releases.Part `json:"parts"`
	Graph releases.Graph  `json:"releases"`
	blob  blob
}

// NewStackHome sends no request.
func NewStackHome(c *client.Client, namespace, name string) *StackHome {
	h := &StackHome{client: c, namespace: namespace, name: name}
	h.last.Store(&stackReading{})
	return h
}

func stackName(name string) string { return "lockstep-stack." + name }

func (h *StackHome) target() client.Target { return client.Secrets.At(h.namespace, stackName(h.name)) }

func (h *StackHome) chunkNames(b blob) []string {
	names := make([]string, b.Chunks)
	for i := range names {
		names[i] = fmt.Sprintf("lockstep-stack-chunk.%s.%s-%d", h.name, b.ID, i)
	}
	return names
}

// Damage says what is wrong with the ledger that was last read, or is nil.
func (h *StackHome) Damage() error {
	if garbled := h.last.Load().garbled; garbled != nil {
		return garbled.cause
	}
	return nil
}

// Load implements [releases.Home]. A damaged ledger reads as an empty one, as a fleet's does.
func (h *StackHome) Load(ctx context.Context, known *releases.Ledger) (*releases.Ledger, error) {
	for damagedAt := ""; ; {
		raw, err := h.client.Get(ctx, h.target())
		if err != nil || raw == nil {
			return &releases.Ledger{}, err
		}
		var stored secret
		if err := json.Unmarshal(raw, &stored); err != nil {
			return nil, fmt.Errorf("read the ledger of stack %s: %w", h.name, err)
		}
		version := versionOf(stored.Metadata)
		if known != nil && known.Version == version {
			return known, nil
		}
		ledger, err := h.read(ctx, stored)
		switch {
		case !errors.Is(err, ErrDamaged):
			return ledger, err
		case version == damagedAt:
			h.last.Store(&stackReading{version: version, garbled: &garbledLedger{err, stored.Data["ledger"]}})
			return &releases.Ledger{Version: version}, nil
		}
		// A writer may have moved on, and swept, since the Secret was read.
		damagedAt = version
	}
}

func (h *StackHome) read(ctx context.Context, stored secret) (*releases.Ledger, error) {
	what := "Secret " + h.namespace + "/" + stackName(h.name)
	found, _ := strconv.Atoi(string(stored.Data["format"]))
	if err := checkFormat(what, found, stackFormat); err != nil {
		return nil, err
	}
	var stack storedStack
	plain, err := decompressor().DecodeAll(stored.Data["ledger"], nil)
	if err != nil || json.Unmarshal(plain, &stack) != nil || slices.ContainsFunc(stack.Revisions, func(r storedRevision) bool {
		return (r.Summary.Rollout != nil) != (r.Summary.Status == releases.StatusPending) ||
			r.Body.Chunks < 0 || r.Body.Chunks > maxBlobSize/chunkSize
	}) {
		return nil, fmt.Errorf("%s %w: it has the wrong shape", what, ErrDamaged)
	}
	ledger := &releases.Ledger{Version: versionOf(stored.Metadata), Serial: stack.Serial}
	before, now := h.last.Load(), &stackReading{version: ledger.Version, bodies: map[string]*stackBody{}}
	for _, r := range stack.Revisions {
		body := &stackBody{blob: r.Body}
		if known := before.bodies[r.Summary.ID]; known != nil && known.blob.Digest == r.Body.Digest {
			body.Parts, body.Graph = known.Parts, known.Graph
		} else if err := h.readBody(ctx, body); errors.Is(err, ErrDamaged) {
			return nil, fmt.Errorf("%s %w: revision %d has lost its members", what, ErrDamaged, r.Summary.Number)
		} else if err != nil {
			return nil, err
		}
		r.Summary.Parts, r.Summary.Graph, now.bodies[r.Summary.ID] = body.Parts, body.Graph, body
		ledger.Revisions = append(ledger.Revisions, &r.Summary)
	}
	readChecks(stored.Data, ledger)
	h.last.Store(now)
	return ledger, nil
}

func (h *StackHome) readBody(ctx context.Context, body *stackBody) error {
	packed := body.blob.Inline
	for _, name := range h.chunkNames(body.blob) {
		raw, err := h.client.Get(ctx, client.Secrets.At(h.namespace, name))
		if err != nil {
			return err
		}
		var chunk secret
		// One that is missing or garbled fails the digest.
		_ = json.Unmarshal(raw, &chunk)
		packed = append(packed, chunk.Data[partChunk]...)
	}
	plain, err := decompressor().DecodeAll(packed, nil)
	if err != nil || digest(plain) != body.blob.Digest || json.Unmarshal(plain, body) != nil {
		return ErrDamaged
	}
	return nil
}

// Swap implements [releases.Home].
func (h *StackHome) Swap(ctx context.Context, ledger *releases.Ledger) error {
	before := h.last.Load()
	if before.version != ledger.Version {
		// Its blobs may not be those of the Secret that is to be replaced.
		before = &stackReading{}
	}
	stack, now := storedStack{Serial: ledger.Serial}, &stackReading{bodies: map[string]*stackBody{}}
	for i, r := range ledger.Revisions {
		body, recent := before.bodies[r.ID], len(ledger.Revisions)-i <= inlineRevisions
		if body == nil || !slices.Equal(body.Parts, r.Parts) || body.blob.Chunks == 0 && !recent {
			body = &stackBody{Parts: r.Parts, Graph: r.Graph}
			if err := h.writeBody(ctx, body, ledger.Serial, recent); err != nil {
				return err
			}
		}
		summary := *r
		summary.Parts, summary.Graph, now.bodies[r.ID] = nil, nil, body
		stack.Revisions = append(stack.Revisions, storedRevision{summary, body.blob})
	}
	plain, err := json.Marshal(stack)
	if err != nil {
		return err
	}
	var was metadata
	was.UID, was.ResourceVersion, _ = strings.Cut(ledger.Version, " ")
	data := map[string][]byte{"format": []byte(strconv.Itoa(stackFormat)), "ledger": compressor().EncodeAll(plain, nil)}
	writeChecks(data, ledger)
	if before.garbled != nil {
		data[keyDamaged] = before.garbled.data[:min(len(before.garbled.data), maxSetAside)]
	}
	written, err := swapSecret(ctx, h.client, h.target(), h.name, partStack, was, data)
	if raced(h.target(), err) {
		return fmt.Errorf("%w: %w", releases.ErrConflict, err)
	} else if err != nil {
		return err
	}
	ledger.Version, now.version = versionOf(written), versionOf(written)
	h.last.Store(now)
	if named := h.named(now); len(named)+len(h.named(before)) > 0 {
		h.sweep(ctx, named, ledger.Serial)
	}
	return nil
}

func (h *StackHome) writeBody(ctx context.Context, body *stackBody, serial int, mayInline bool) error {
	plain, err := json.Marshal(body)
	if err != nil {
		return err
	}
	packed := compressor().EncodeAll(plain, nil)
	if mayInline && len(packed) <= inlineParts {
		body.blob = blob{Digest: digest(plain), Inline: packed}
		return nil
	}
	chunks := slices.Collect(slices.Chunk(packed, chunkSize))
	body.blob = blob{Digest: digest(plain), ID: fmt.Sprint(serial, "-", strings.ToLower(rand.Text()[:10])), Chunks: len(chunks)}
	labels := map[string]string{labelPart: partStackChunk, labelRelease: h.name, labelToken: strconv.Itoa(serial)}
	for i, name := range h.chunkNames(body.blob) {
		chunk := object.Encode(secret{Metadata: metadata{Name: name, Labels: labels}, Type: "lockstep.dev/" + partStackChunk, Immutable: true,
			Data: map[string][]byte{partChunk: chunks[i]}})
		if err := createChunk(ctx, h.client, client.Secrets.At(h.namespace, name), chunk); err != nil {
			return err
		}
	}
	return nil
}

func (h *StackHome) named(reading *stackReading) (names []string) {
	for _, body := range reading.bodies {
		names = append(names, h.chunkNames(body.blob)...)
	}
	return names
}

// sweep deletes the chunks that no ledger can name any more. What it misses, the next swap finds.
func (h *StackHome) sweep(ctx context.Context, named []string, serial int) {
	chunks, _ := listMetadata(ctx, h.client, h.namespace, labelPart+"="+partStackChunk+","+labelRelease+"="+h.name)
	var deletes sync.WaitGroup
	for _, chunk := range chunks {
		if chunk.token() <= int64(serial) && !slices.Contains(named, chunk.Name) {
			deletes.Go(func() {
				_, _ = h.client.Delete(ctx, client.Secrets.At(h.namespace, chunk.Name), client.Preconditions{}, false)
			})
		}
	}
	deletes.Wait()
}

func (h *StackHome) leaseTarget() client.Target {
	return client.Leases.At(h.namespace, stackName(h.name))
}

// Lock takes the stack's Lease, or is refused at once. It has no token, since the ledger changes only by swaps.
func (h *StackHome) Lock(ctx context.Context, o LockOptions) (err error) {
	h.lock, err = takeLease(ctx, h.client, h.leaseTarget(), &h.observed, o)
	return err
}

// Unlock frees the lock, if it is held.
func (h *StackHome) Unlock() {
	if h.lock != nil {
		h.lock.stop()
		h.lock = nil
	}
}

// LockState is [Store.LockState] for the stack's lock.
func (h *StackHome) LockState(ctx context.Context, certainty Certainty) (LockState, error) {
	return lockState(ctx, h.client, h.leaseTarget(), certainty)
}

// WatchStack calls changed whenever a stack's ledger may have, until ctx ends or the cluster fails.
func WatchStack(ctx context.Context, c *client.Client, namespace, name string, changed func()) error {
	query := client.Query{Resource: client.Secrets, Namespace: namespace, Fields: "metadata.name=" + stackName(name), MetadataOnly: true}
	return c.Follow(ctx, query, "", client.Follower{Reset: func([][]byte) { changed() }, Change: func([]byte, bool) { changed() }})
}
