package pack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/memo"
)

// An Unpacker loads the sources of one operation on one cluster. It trusts
// neither them nor their blobs, and writes no file. It is safe for concurrent use.
type Unpacker struct {
	fetch func(ctx context.Context, digest string) ([]byte, error)
	// held is nil after Close.
	held atomic.Pointer[held]
}

type held struct {
	importer source.Importer
	blobs    memo.Map[string, fetchedBlob]
	bytes    atomic.Int64
}

type fetchedBlob struct {
	items []disk.Item
	size  size
}

// NewUnpacker returns one that calls fetch once for each blob. It tells warn of doubtful values files, one call at a time.
func NewUnpacker(fetch func(ctx context.Context, digest string) ([]byte, error), warn func(string)) *Unpacker {
	var mutex sync.Mutex
	said, h := map[string]bool{}, new(held)
	// Several releases may have one file.
	h.importer.Warn = func(warning string) {
		mutex.Lock()
		defer mutex.Unlock()
		if warn != nil && !said[warning] {
			said[warning] = true
			warn(warning)
		}
	}
	u := &Unpacker{fetch: fetch}
	u.held.Store(h)
	return u
}

// Close lets go of all that was fetched. What Load has returned stays usable.
func (u *Unpacker) Close() { u.held.Store(nil) }

// Load is [source.Loader.Load] for a spec that was packed. It fetches all blobs before it returns.
func (u *Unpacker) Load(ctx context.Context, s Source, config *rest.Config) (manifest.Rendered, error) {
	h := u.held.Load()
	if h == nil {
		return manifest.Rendered{}, errors.New("the unpacker is closed")
	}
	spec, err := parseSpec(s.Spec)
	if err != nil {
		return manifest.Rendered{}, err
	}
	items, err := u.fetchAll(ctx, h, s.Blobs)
	if err != nil {
		return manifest.Rendered{}, err
	}
	if whole := items[spec.Blob]; len(whole) == 1 {
		if spec, err = parseSpec(whole[0].Data); err != nil {
			return manifest.Rendered{}, err
		}
	}
	var rules source.Annotator
	if spec.Rules != nil {
		rules = spec.Rules
	}
	return h.importer.Load(ctx, spec.Source, items, rules, config)
}

func parseSpec(text []byte) (spec sentSpec, _ error) {
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	// The decoder's message could quote a value.
	if strict.Decode(&spec) != nil || spec.Format != format {
		return spec, errors.New("the source that was sent is damaged, or is from a later version of Lockstep; upgrade the worker")
	}
	return spec, nil
}

func (u *Unpacker) fetchAll(ctx context.Context, h *held, digests []string) (map[string][]disk.Item, error) {
	if len(digests) > maxBlobs {
		return nil, fmt.Errorf("the source that was sent has %d blobs, and the limit is %d", len(digests), maxBlobs)
	}
	items, total := map[string][]disk.Item{}, size{}
	for _, digest := range digests {
		if !cache.IsDigest("sha256:" + digest) {
			return nil, fmt.Errorf("the source that was sent names a blob by %.80q, which is no SHA-256 digest", digest)
		}
		blob, err := h.blobs.Do(ctx, digest, func() (fetchedBlob, error) { return u.fetchOne(ctx, h, digest, total) })
		if err != nil {
			// The next source may have better luck, or more room.
			h.blobs.Forget(digest)
			return nil, fmt.Errorf("cannot get blob %.12s of the source: %w", digest, err)
		}
		items[digest], total = blob.items, total.plus(blob.size)
		if err := total.check("the source that was sent", MaxSourceBytes); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (u *Unpacker) fetchOne(ctx context.Context, h *held, digest string, used size) (fetchedBlob, error) {
	data, err := u.fetch(ctx, digest)
	switch {
	case err != nil:
		return fetchedBlob{}, err
	case len(data) > MaxBlobBytes:
		return fetchedBlob{}, size{sent: len(data)}.check("it", MaxBlobBytes)
	case digestOf(data) != digest:
		return fetchedBlob{}, errors.New("its content does not match its digest; run the command again")
	}
	items, err := decode(data, used)
	if err != nil {
		return fetchedBlob{}, err
	}
	s := sizeOf(items).plus(size{sent: len(data)})
	if h.bytes.Add(int64(s.unpacked)) > maxHeldBytes {
		return fetchedBlob{}, fmt.Errorf("the sources of this change unpack to more than the limit of %d GiB; split it", maxHeldBytes>>30)
	}
	return fetchedBlob{items, s}, nil
}
