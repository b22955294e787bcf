package record

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// Redactor returns what hides the secrets of all the inputs, such as both sides of a diff.
func Redactor(inputs ...Input) *redact.Redactor {
	r := redact.New()
	for _, in := range inputs {
		in.AddSecretsTo(r)
	}
	return r
}

// KeepSecretsOf has those of the input's values stay secret that were so in the previous one.
func (in *Input) KeepSecretsOf(previous Input) {
	own := sync.OnceValue(func() *redact.Redactor { return in.Redactor() })
	if kept := previous.Redactor().Forgotten(own, in.Values, in.Defaults()); len(kept) > 0 {
		in.Sensitive = slices.Compact(slices.Sorted(slices.Values(slices.Concat(in.Sensitive, kept))))
	}
}

// What is no revision has one of these in place of its number.
const (
	ofSource = -iota
	ofLiveSecrets
)

func (s *Store) note(revision int, in Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blind && revision != ofSource {
		return
	}
	in.Objects = slices.Clone(in.Objects)
	s.inputs[revision], s.redactor = in, nil
}

// Blindfold has the store know no secrets but the source's. To hide a text that equals another would confirm a guess.
func (s *Store) Blindfold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blind, s.inputs, s.redactor = true, map[int]Input{}, nil
}

// NoteLive learns the values of Secrets in the cluster.
func (s *Store) NoteLive(secrets []manifest.Object) {
	s.note(ofLiveSecrets, Input{Rendered: manifest.Rendered{Objects: secrets}})
}

// knows reports whether the secrets of a revision have been noted.
func (s *Store) knows(rel release.Release) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, noted := s.inputs[rel.Revision]
	return noted
}

// Recall reads the secrets of the revisions for which wanted holds.
func (s *Store) Recall(ctx context.Context, wanted func(release.Release) bool) (failure error) {
	for _, rel := range s.History() {
		if !wanted(rel) || rel.Operation.Removes() || s.knows(rel) {
			continue
		}
		if _, err := s.Input(ctx, rel.Revision); err != nil {
			failure = err
			s.unreadable.Store(true)
		}
		if client.IsClusterWide(ctx, failure) {
			break
		}
	}
	return failure
}

// RecallLive reads the secrets of the revisions whose values may be in the cluster.
func (s *Store) RecallLive(ctx context.Context) error {
	first := s.InPlace()
	if first == 0 && !s.Latest().Installed() {
		first = math.MaxInt
	}
	return s.Recall(ctx, func(rel release.Release) bool {
		return rel.Revision >= first && !rel.Reverted || rel.Status == release.StatusPending
	})
}

// RecallIfIgnorant is RecallLive for a store that has come across no input yet.
func (s *Store) RecallIfIgnorant(ctx context.Context) {
	s.mu.Lock()
	ignorant := len(s.inputs) == 0
	s.mu.Unlock()
	if ignorant {
		// Health counts for more than a record that cannot be read.
		_ = s.RecallLive(ctx)
	}
}

// Redactor hides the secrets of all that the handle has rendered or read. It sends no request.
func (s *Store) Redactor() *redact.Redactor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.redactor == nil {
		s.redactor = Redactor(slices.Collect(maps.Values(s.inputs))...)
		s.redactor.Public(s.Owner.Release, s.Owner.Namespace)
	}
	return s.redactor
}

// Redact spares an empty text the making of the redactor.
func (s *Store) Redact(text string) string {
	if text == "" {
		return ""
	}
	return s.Redactor().Text(text)
}

// RedactError is for deferring.
func (s *Store) RedactError(err *error) {
	if *err != nil {
		*err = s.Redactor().Error(*err)
	}
}

// RedactChanges masks the changes that show a secret. What replaces one, or is
// replaced by one, is taken for a secret too.
func (s *Store) RedactChanges(changes []object.Change) {
	if len(changes) == 0 {
		return
	}
	r := s.Redactor()
	for i, c := range changes {
		name, key := c.Field()
		if r.Holds(name, key, c.Old) || r.Holds(name, key, c.New) {
			changes[i] = maskedChange(r, c)
		}
		if s.unreadable.Load() && changes[i].Old != nil {
			changes[i].Old = redact.Mask
		}
	}
}

// maskedChange keeps the edit of a file readable, if the secrets in the file stay as they are.
func maskedChange(r *redact.Redactor, c object.Change) object.Change {
	from, _ := c.Old.(string)
	to, _ := c.New.(string)
	if before, after, ok := r.Edit(from, to); ok && strings.Contains(before, "\n") {
		c.Old, c.New = before, after
	} else {
		c.Old, c.New, c.Masked = nil, nil, true
	}
	return c
}

// Shown keys the summaries' digests, and hides what an earlier Lockstep or Helm has quoted of failures.
func (s *Store) Shown(ctx context.Context, history []release.Release) []release.Release {
	quoted := map[int]bool{}
	for _, rel := range history {
		if QuotesFailure(rel) {
			quoted[rel.Revision], quoted[rel.Deployed] = true, true
		}
	}
	_ = s.Recall(ctx, func(rel release.Release) bool { return quoted[rel.Revision] })
	for i := range history {
		KeyDigests(s.UID(), &history[i])
		s.RedactFailure(&history[i])
	}
	return history
}

// KeyedDigest returns a digest as it may be printed, with its length and prefix. The plain one would
// confirm a guess at a secret. The key is the UID of a Secret that holds the record, if there is one.
func KeyedDigest(uid, digest string) string {
	mac := hmac.New(sha256.New, []byte(cmp.Or(uid, rand.Text())))
	mac.Write([]byte(digest))
	start, sum := strings.LastIndex(digest, ":")+1, hex.EncodeToString(mac.Sum(nil))
	return digest[:start] + sum[:min(len(sum), len(digest)-start)]
}

func KeyDigests(uid string, rel *release.Release) {
	rel.RenderedDigest, rel.InputDigest = KeyedDigest(uid, rel.RenderedDigest), KeyedDigest(uid, rel.InputDigest)
}

// QuotesFailure reports a summary that may have a message of the cluster's in it.
func QuotesFailure(rel release.Release) bool {
	return rel.Cause != "" || failedUnderHelm(rel) ||
		slices.ContainsFunc(rel.Leftovers, func(l release.Leftover) bool { return l.Kind == release.LeftOwed })
}

// failedUnderHelm goes by the description, where Helm keeps the cause even once the revision is superseded.
func failedUnderHelm(rel release.Release) bool {
	return rel.Operation == release.OperationImport && strings.Contains(rel.Description, " failed: ")
}

func (s *Store) RedactFailure(rel *release.Release) {
	rel.Cause, rel.Leftovers = s.Redact(rel.Cause), slices.Clone(rel.Leftovers)
	if failedUnderHelm(*rel) {
		rel.Description = s.Redact(rel.Description)
	}
	for i, left := range rel.Leftovers {
		if left.Kind == release.LeftOwed {
			rel.Leftovers[i].Reason = s.Redact(left.Reason)
		}
	}
}

// Save keeps secrets out of the summaries, which any command prints.
func (s *Store) Save(ctx context.Context, rel *release.Release) error {
	s.RedactFailure(rel)
	return s.Store.Save(ctx, rel)
}
