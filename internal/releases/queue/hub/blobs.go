package hub

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"regexp"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

const (
	// blobPart is what a worker that fetches takes of the hub's memory.
	blobPart = 256 << 10
	// maxNeeds is for a session, and maxOrderNeeds for an order.
	maxNeeds      = 100_000
	maxOrderNeeds = 1000
)

var (
	digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

	blobsTable = &catalog.Table{Name: "release_blobs", Columns: []string{"id", "part", "tenant", "size", "data"}}
	needsTable = &catalog.Table{Name: "release_needs", Key: 2, Columns: []string{"owner", "blob_id", "tenant"}}
)

func blobID(tenant, digest string) string { return tenant + "/" + digest }

// lacking returns those of some digests that the tenant has no blob for.
func lacking(r *catalog.Reader, digests []string) ([]string, error) {
	var ids []string
	for _, digest := range digests {
		if !digestPattern.MatchString(digest) {
			return nil, api.Invalid("digests", "must each be the hex of a SHA-256")
		}
		ids = append(ids, blobID(r.Tenant, digest))
	}
	stored := map[string]bool{}
	err := eachIn(r, func(rows *sql.Rows) error {
		var id string
		err := rows.Scan(&id)
		stored[id] = true
		return err
	}, `SELECT id FROM release_blobs WHERE part = 0 AND id IN`, ids)
	return slices.DeleteFunc(distinct(digests), func(digest string) bool { return stored[blobID(r.Tenant, digest)] }), err
}

// blobsOf returns the IDs of those that some sessions or orders keep.
func blobsOf(r *catalog.Reader, owners []string) (ids []string, _ error) {
	err := eachIn(r, func(rows *sql.Rows) error {
		ids = append(ids, "")
		return rows.Scan(&ids[len(ids)-1])
	}, `SELECT DISTINCT blob_id FROM release_needs WHERE owner IN`, owners)
	return distinct(ids), err
}

// shareBlobs has a session keep those of some orders too.
func shareBlobs(tx *catalog.Tx, orders []string, mailbox string) error {
	ids, err := blobsOf(&tx.Reader, orders)
	for _, id := range ids {
		tx.Put(needsTable, mailbox, id, tx.Tenant)
	}
	return err
}

// releaseBlobs deletes those that only these sessions or orders have kept.
func releaseBlobs(tx *catalog.Tx, owners []string) error {
	ids, err := blobsOf(&tx.Reader, owners)
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := execIn(tx, `DELETE FROM release_needs WHERE owner IN`, owners); err != nil {
		return err
	}
	return execIn(tx, `DELETE FROM release_blobs WHERE NOT EXISTS (SELECT 1 FROM release_needs WHERE blob_id = release_blobs.id) AND id IN`,
		ids)
}

// makeRoom refuses a transaction after which the tenant's blobs and orders would be past their limit, even without those
// that are only kept.
func (s *Service) makeRoom(tx *catalog.Tx, more int) error {
	for {
		size, err := number(&tx.Reader, `SELECT CAST((SELECT coalesce(sum(size), 0) FROM release_blobs WHERE tenant = $1) +
			(SELECT coalesce(sum(size), 0) FROM release_order_data WHERE tenant = $1) AS BIGINT)`, tx.Tenant)
		if err != nil || size+int64(more) <= s.options.MaxBytes {
			return err
		}
		evicted, err := s.evict(tx)
		if err != nil {
			return err
		} else if !evicted {
			return catalog.Conflict("the hub's queue is full: it keeps up to %d MiB of tenant %s's sources and orders; "+
				"let the workers that are behind catch up, or delete them", s.options.MaxBytes>>20, tx.Tenant)
		}
	}
}

type sentInSession[T any] struct {
	InSession
	Body T
}

func (s *Service) need(ctx context.Context, caller *api.Identity, in *sentInSession[queue.Digests]) (out queue.Digests, err error) {
	err = s.catalog.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		_, mailbox, err := in.session(&tx.Reader, caller, releases.AccessPlan)
		if err != nil {
			return err
		}
		if out.Digests, err = lacking(&tx.Reader, in.Body.Digests); err != nil {
			return err
		}
		for _, digest := range in.Body.Digests {
			tx.Put(needsTable, mailbox, blobID(tx.Tenant, digest), tx.Tenant)
		}
		count, err := number(&tx.Reader, `SELECT count(*) FROM release_needs WHERE owner = $1`, mailbox)
		if err == nil && count > maxNeeds {
			return catalog.Conflict("an operation may store %d blobs", maxNeeds)
		}
		return err
	})
	return out, err
}

type upload struct {
	InSession
	Binary
}

func (s *Service) storeBlobs(ctx context.Context, caller *api.Identity, in *upload) (out none, _ error) {
	if _, _, err := in.session(s.catalog.View(ctx, caller.Tenant), caller, releases.AccessPlan); err != nil {
		return out, err
	}
	if size := in.request.ContentLength; size < 0 || size > queue.MaxBatch {
		select {
		case s.uploads <- struct{}{}:
			defer func() { <-s.uploads }()
		case <-ctx.Done():
			return out, context.Cause(ctx)
		}
	}
	sealed := map[string][][]byte{}
	err := in.each(queue.MaxBlob+queue.MaxBatch, queue.MaxBlob, bodyTimeout, func(m queue.Message) error {
		if m.Kind != queue.Blob || m.Conn != queue.Digest(m.Data) {
			return api.Invalid("body", "has a blob whose name is not the hex of its SHA-256")
		}
		sealed[m.Conn] = nil
		for start := 0; start < max(len(m.Data), 1); start += blobPart {
			part, err := s.catalog.Pack(blobID(caller.Tenant, m.Conn), m.Data[start:min(start+blobPart, len(m.Data))], true)
			if err != nil {
				return err
			}
			sealed[m.Conn] = append(sealed[m.Conn], part)
		}
		return nil
	})
	if err != nil {
		return out, err
	}
	return out, s.catalog.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		_, mailbox, err := in.session(&tx.Reader, caller, releases.AccessPlan)
		if err != nil {
			return err
		}
		return s.putBlobs(tx, mailbox, sealed)
	})
}

func (s *Service) putBlobs(tx *catalog.Tx, owner string, sealed map[string][][]byte) error {
	digests, err := lacking(&tx.Reader, slices.Collect(maps.Keys(sealed)))
	if err != nil || len(digests) == 0 {
		return err
	}
	size := 0
	for _, digest := range digests {
		for _, part := range sealed[digest] {
			size += len(part)
		}
	}
	if err := s.makeRoom(tx, size); err != nil {
		return err
	}
	for _, digest := range digests {
		tx.Put(needsTable, owner, blobID(tx.Tenant, digest), tx.Tenant)
		for i, part := range sealed[digest] {
			tx.Put(blobsTable, blobID(tx.Tenant, digest), i, tx.Tenant, len(part), part)
		}
	}
	return nil
}

type blobQuery struct {
	Tenure
	Digest string `query:"digest" pattern:"^[0-9a-f]{64}$"`
}

func (s *Service) fetchBlob(ctx context.Context, in *blobQuery) (*huma.StreamResponse, error) {
	caller, err := in.Caller(ctx)
	if err != nil {
		return nil, err
	}
	view, id := s.catalog.View(ctx, caller.Tenant), blobID(caller.Tenant, in.Digest)
	w, err := in.worker(view, caller)
	if err != nil {
		return nil, err
	}
	parts, err := number(view, `SELECT count(*) FROM release_blobs WHERE id = $1 AND (
		EXISTS (SELECT 1 FROM release_connections c CROSS JOIN release_needs n WHERE c.worker = $2 AND n.owner = c.session AND n.blob_id = $1)
		OR EXISTS (SELECT 1 FROM release_orders o CROSS JOIN release_needs n WHERE o.worker_id = $3 AND n.owner = o.id AND n.blob_id = $1))`,
		id, in.mailbox(caller), w.ID)
	if err != nil {
		return nil, err
	}
	missing := catalog.NotFound("no operation or order of worker %s has a blob %s", w.Name, in.Digest)
	read := func(part int64) ([]byte, error) {
		found, err := catalog.Column[[]byte](view, `SELECT data FROM release_blobs WHERE id = $1 AND part = $2`, id, part)
		if err != nil || len(found) == 0 {
			return nil, cmp.Or(err, missing)
		}
		return view.Unpack(id, found[0])
	}
	if parts == 0 {
		return nil, missing
	}
	data, err := read(0)
	if err != nil {
		return nil, err
	}
	// The worker checks the digest, and so notices an end that comes early.
	return api.Binary(func(events *api.Events) {
		for part := int64(1); err == nil && events.Write(data) == nil && part < parts; part++ {
			data, err = read(part)
		}
	}), nil
}
