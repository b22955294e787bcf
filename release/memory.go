package release

import (
	"context"
	"slices"
	"sync"
)

// MemoryRecords is a [ReleaseRecords] that lasts as long as the process. The
// zero value is ready to use.
type MemoryRecords struct {
	mu        sync.Mutex
	revisions map[OwnedBy][]Release
}

// Get implements [ReleaseRecords].
func (m *MemoryRecords) Get(_ context.Context, namespace, name string) (*Release, bool, error) {
	history := m.History(namespace, name)
	if len(history) == 0 {
		return nil, false, nil
	}
	return &history[len(history)-1], true, nil
}

// Save implements [ReleaseRecords].
func (m *MemoryRecords) Save(_ context.Context, rel *Release) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := OwnedBy{Release: rel.Name, Namespace: rel.Namespace}
	var history []Release
	for _, earlier := range m.revisions[key] {
		if earlier.Revision < rel.Revision {
			earlier.Status = earlier.Status.FollowedBy(rel.Status)
			history = append(history, earlier)
		}
	}
	if m.revisions == nil {
		m.revisions = map[OwnedBy][]Release{}
	}
	m.revisions[key] = append(history, *rel)
	return nil
}

// History returns every revision of a release, oldest first.
func (m *MemoryRecords) History(namespace, name string) []Release {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.revisions[OwnedBy{Release: name, Namespace: namespace}])
}
