package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
)

const (
	// A blob is kept for a while, since a worker's many targets tend to ask for the same.
	blobKeep      = 30 * time.Second
	maxBlobsBytes = 2 * MaxBlob
)

type blobCache struct {
	mu       sync.Mutex
	byDigest map[string]*fetch
	size     int
}

type fetch struct {
	done chan struct{}
	data []byte
	err  error
}

// blob implements [releases.Blobs].
func (t *tenure) blob(ctx context.Context, digest string) ([]byte, error) {
	cache := &t.blobs
	cache.mu.Lock()
	f := cache.byDigest[digest]
	if f == nil {
		f = &fetch{done: make(chan struct{})}
		if cache.byDigest == nil {
			cache.byDigest = map[string]*fetch{}
		}
		cache.byDigest[digest] = f
		t.work.Go(func() {
			defer close(f.done)
			f.data, f.err = t.download(digest)
			cache.keep(digest, f)
		})
	}
	cache.mu.Unlock()
	select {
	case <-f.done:
		return bytes.Clone(f.data), f.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *blobCache) keep(digest string, f *fetch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.err != nil || c.size+len(f.data) > maxBlobsBytes {
		delete(c.byDigest, digest)
		return
	}
	c.size += len(f.data)
	time.AfterFunc(blobKeep, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.size -= len(f.data)
		delete(c.byDigest, digest)
	})
}

func (t *tenure) download(digest string) (data []byte, _ error) {
	err := ask(t.link.life, MaxBlob, hubclient.Refused, func(ctx context.Context) error {
		return t.worker.Hub.Download(ctx, t.path("/blob")+"&digest="+url.QueryEscape(digest), func(body io.Reader) (err error) {
			data, err = io.ReadAll(io.LimitReader(body, MaxBlob))
			if err == nil && Digest(data) != digest {
				err = errors.New("it is cut short")
			}
			return err
		})
	})
	if superseded(err) {
		return nil, unavailable("%w", err)
	} else if err != nil {
		return nil, fmt.Errorf("fetch a source from the hub: %w", err)
	}
	return data, nil
}
