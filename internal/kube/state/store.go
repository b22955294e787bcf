package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
	"github.com/lockstep-fleet/lockstep/release"
)

// Store is the state of one release. It reads what Load last fetched, and can
// save only while it holds the lock.
type Store struct {
	namespace, name string
	keep            Retention

	mu     sync.Mutex
	client *client.Client
	head   head
	meta   metadata // of the head's Secret; empty if there is none
	latest *release.Release

	// sighted is the Lease of another holder.
	sighted sighting

	lock  *Lock
	token int64
	// unsure is set while a swap may have happened without our knowing.
	unsure bool
	// chunks holds the names that are swept unless the head has them.
	chunks sync.Map
}

// New returns an empty store, to be filled by Load.
func New(c *client.Client, namespace, name string, keep Retention) *Store {
	if keep.Revisions <= 0 {
		keep.Revisions = DefaultHistory
	}
	return &Store{client: c, namespace: namespace, name: name, keep: keep}
}

func (s *Store) headTarget() client.Target { return client.Secrets.At(s.namespace, headName(s.name)) }

func (s *Store) readHead(ctx context.Context, c *client.Client) (head, metadata, error) {
	raw, err := c.Get(ctx, s.headTarget())
	if err != nil || raw == nil {
		return head{}, metadata{}, err
	}
	return parseHead(raw)
}

// Load reads the head and the latest record. It needs no lock.
func (s *Store) Load(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.load(ctx)
}

func (s *Store) load(ctx context.Context) error {
	var missing error
	for failedAt := ""; ; {
		h, meta, err := s.readHead(ctx, s.client)
		if err != nil {
			return err
		}
		if missing != nil && meta.ResourceVersion == failedAt {
			return missing
		}
		latest, err := s.readLatest(ctx, h)
		if errors.Is(err, errChunkMissing) {
			// A writer may have moved on, and swept, since the head was read.
			missing, failedAt = err, meta.ResourceVersion
			continue
		}
		if err == nil {
			s.head, s.meta, s.latest = h, meta, latest
		}
		return err
	}
}

func (s *Store) readLatest(ctx context.Context, h head) (*release.Release, error) {
	if len(h.Revisions) == 0 {
		return nil, nil
	}
	latest := h.Revisions[len(h.Revisions)-1].Summary
	if h.Inventory != nil {
		var inv inventory
		if err := s.readBlob(ctx, *h.Inventory, &inv, &inv.Format); err != nil {
			return nil, err
		}
		latest.Owns, latest.Leftovers, latest.Hooks, latest.Staged = inv.Owns, inv.Leftovers, inv.Hooks, inv.Staged
	}
	for _, b := range h.Journal {
		var part journalPart
		if err := s.readBlob(ctx, b, &part, &part.Format); err != nil {
			return nil, err
		}
		if latest.Journal == nil {
			latest.Journal = &part.Journal
		} else {
			latest.Journal.Entries = append(latest.Journal.Entries, part.Entries...)
		}
	}
	return &latest, nil
}

// Exists reports whether there is a head, which proves that its namespace exists.
func (s *Store) Exists() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta.UID != ""
}

// Latest returns the highest revision, without its content, or nil.
func (s *Store) Latest() *release.Release {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// Get implements [release.ReleaseRecords].
func (s *Store) Get(context.Context, string, string) (*release.Release, bool, error) {
	latest := s.Latest()
	return latest, latest != nil, nil
}

// History returns the summaries of the revisions kept, oldest first.
func (s *Store) History() []release.Release {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.head.summaries()
}

func (h head) summaries() []release.Release {
	history := make([]release.Release, len(h.Revisions))
	for i, r := range h.Revisions {
		history[i] = r.Summary
	}
	return history
}

// Revision returns one revision with its values and resources.
func (s *Store) Revision(ctx context.Context, number int) (*release.Release, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.head.Revisions, func(r revision) bool { return r.Summary.Revision == number })
	if i < 0 {
		return nil, fmt.Errorf("release %s has no revision %d in its history", s.name, number)
	}
	r := s.head.Revisions[i]
	if r.Content == nil {
		return nil, fmt.Errorf("revision %d of release %s has no objects on record: "+
			"it is an uninstall, or was followed by one without --keep-history", number, s.name)
	}
	var c content
	if err := s.readBlob(ctx, *r.Content, &c, &c.Format); err != nil {
		return nil, err
	}
	r.Summary.Values, r.Summary.Resources, r.Summary.Attachments = c.Values, c.Resources, c.Attachments
	return &r.Summary, nil
}

// List returns the history of each release in a namespace, or in all if it is
// empty. A head that cannot be read is reported, and does not hide the others.
func List(ctx context.Context, c *client.Client, namespace string) (histories [][]release.Release, unreadable []error, err error) {
	items, _, err := c.List(ctx, client.Query{Resource: client.Secrets, Namespace: namespace, Labels: labelPart + "=head"})
	for _, raw := range items {
		if h, _, err := parseHead(raw); err != nil {
			unreadable = append(unreadable, err)
		} else if len(h.Revisions) > 0 {
			histories = append(histories, h.summaries())
		}
	}
	return histories, unreadable, err
}
