package state

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/release"
)

// LabelRelease names the release on each Secret of its record.
const LabelRelease = labelRelease

// HeadSelector selects the Secrets that change with each release's record.
const HeadSelector = labelPart + "=" + partHead

// listed is what one list of many releases' records has shown of a store's.
type listed struct {
	// head is nil if there was none. Each of the two answers serves once.
	head              []byte
	hasHead, noChunks bool
}

// Preload spares the stores' next Load its request, by one list of all their heads, which the selector must
// match. It returns how many have none. After an error, each store reads for itself.
func Preload(ctx context.Context, c *client.Client, selector string, stores []*Store) (absent int, _ error) {
	items, _, err := c.List(ctx, client.Query{Resource: client.Secrets, Labels: labelPart + "=" + partHead + "," + selector})
	if err != nil {
		return 0, err
	}
	heads := make(map[release.OwnedBy][]byte, len(items))
	for _, raw := range items {
		var s struct {
			Metadata struct {
				Name      string `json:"name"`
				Namespace string `json:"namespace"`
			} `json:"metadata"`
		}
		if err := json.Unmarshal(raw, &s); err != nil {
			return 0, err
		}
		heads[release.OwnedBy{Namespace: s.Metadata.Namespace, Release: strings.TrimPrefix(s.Metadata.Name, headName(""))}] = raw
	}
	for _, s := range stores {
		if heads[s.owner()] == nil {
			absent++
		}
	}
	chunked := map[release.OwnedBy]bool{}
	if absent > 0 {
		chunks, err := listMetadata(ctx, c, "", labelPart+" in ("+partChunk+","+partSetAside+"),"+selector)
		if err != nil {
			return 0, err
		}
		for _, chunk := range chunks {
			chunked[release.OwnedBy{Namespace: chunk.Namespace, Release: chunk.Labels[labelRelease]}] = true
		}
	}
	for _, s := range stores {
		s.mu.Lock()
		s.listed = listed{head: heads[s.owner()], hasHead: true, noChunks: heads[s.owner()] == nil && !chunked[s.owner()]}
		s.mu.Unlock()
	}
	return absent, nil
}

func (s *Store) owner() release.OwnedBy {
	return release.OwnedBy{Namespace: s.namespace, Release: s.name}
}

// nextHead is readHead, or takes the head that was listed.
func (s *Store) nextHead(ctx context.Context) (head, metadata, error) {
	if !s.listed.hasHead {
		return s.readHead(ctx, s.client)
	}
	raw := s.listed.head
	s.listed.head, s.listed.hasHead = nil, false
	if raw == nil {
		return head{}, metadata{}, nil
	}
	return parseHead(raw)
}
