package queue

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

const (
	// bytesAtOnce is about how much of blobs or orders shares a request.
	bytesAtOnce   = 4 << 20
	digestsAtOnce = 5000
)

// Digest names a blob.
func Digest(blob []byte) string {
	sum := sha256.Sum256(blob)
	return hex.EncodeToString(sum[:])
}

func (s *session) Store(ctx context.Context, blobs map[string][]byte) error {
	digests := slices.Sorted(maps.Keys(blobs))
	for _, digest := range digests {
		if size := len(blobs[digest]); size > MaxBlob {
			return fmt.Errorf("a source has %.1f MiB, and the hub's queue takes up to %d MiB", float64(size)/(1<<20), MaxBlob>>20)
		}
	}
	if !s.kept() {
		return nil
	}
	for some := range slices.Chunk(digests, digestsAtOnce) {
		var lacking Digests
		if err := s.ask(ctx, http.MethodPost, "/needs", Digests{some}, &lacking, 0); err != nil {
			return err
		}
		var body []byte
		for i, digest := range lacking.Digests {
			body = Message{Kind: Blob, Conn: digest, Data: blobs[digest]}.Append(body)
			if i+1 < len(lacking.Digests) && len(body)+len(blobs[lacking.Digests[i+1]]) < bytesAtOnce {
				continue
			}
			if err := s.ask(ctx, http.MethodPost, "/blobs", hubclient.Bytes(body), nil, len(body)); err != nil {
				return err
			}
			body = nil
		}
	}
	return nil
}

func (s *session) Reports(target string) (reports []json.RawMessage) {
	for _, report := range s.standing(target).Reports {
		reports = append(reports, report)
	}
	return reports
}

func (s *session) Held(target string) []string { return slices.Clone(s.standing(target).Held) }

func (s *session) Hold(ctx context.Context, change string, orders map[string]releases.Order) error {
	if change == "" {
		return errors.New("a hold needs the name of its change")
	}
	return s.place(ctx, "/orders", change, orders)
}

func (s *session) Tell(ctx context.Context, orders map[string]releases.Order) error {
	return s.place(ctx, "/orders", "", orders)
}

func (s *session) Keep(ctx context.Context, orders map[string]releases.Order) error {
	return s.place(ctx, "/keep", "", orders)
}

func (s *session) Kept(ctx context.Context, names map[string]string) (map[string]json.RawMessage, error) {
	bodies, rest := map[string]json.RawMessage{}, maps.Clone(names)
	maps.DeleteFunc(rest, func(target, _ string) bool { return s.standing(target).Refusal != "" })
	for len(rest) > 0 {
		var some Bodies
		if err := s.ask(ctx, http.MethodPost, "/kept", Names{rest}, &some, MaxOrder); err != nil {
			return nil, err
		}
		asked := len(rest)
		for target, body := range some.Bodies {
			delete(rest, target)
			if len(body) > 0 {
				bodies[target] = body
			}
		}
		if len(rest) == asked {
			return nil, errors.New("the hub has answered with none of the orders that it was asked for")
		}
	}
	return bodies, nil
}

func (s *session) place(ctx context.Context, path, change string, orders map[string]releases.Order) error {
	// A target that is gone has nothing to suspend.
	targets := slices.DeleteFunc(slices.Sorted(maps.Keys(orders)), func(target string) bool {
		standing := s.standing(target)
		return change != "" && len(orders[target].Body) == 0 && standing.Refusal != "" && !standing.Forbidden && s.begun.Targets[target] != nil
	})
	for _, target := range targets {
		if refusal := s.standing(target).Refusal; refusal != "" {
			return errors.New(refusal)
		} else if size := len(orders[target].Body); size > MaxOrder {
			return fmt.Errorf("the order for target %s has %d bytes, and the hub's queue takes up to %d MiB", target, size, MaxOrder>>20)
		}
	}
	some, size := Placing{change, map[string]Order{}}, 0
	for i, target := range targets {
		o := orders[target]
		some.Orders[target] = Order{o.Body, o.Blobs, o.Revision, o.ReportTo}
		size += len(o.Body) + len(o.Blobs)*2*sha256.Size
		if size < bytesAtOnce && i+1 < len(targets) {
			continue
		}
		if err := s.ask(ctx, http.MethodPost, path, some, nil, size); err != nil {
			return err
		}
		some.Orders, size = map[string]Order{}, 0
	}
	return nil
}

func (s *session) Resolve(ctx context.Context, r releases.Resolution) error {
	if !s.kept() {
		return nil
	}
	return s.ask(ctx, http.MethodPost, "/resolve", r, nil, 0)
}
