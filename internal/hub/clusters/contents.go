package clusters

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
)

const (
	// maxDecoded is the stored bytes of the contents that a hub keeps decoded.
	maxDecoded = 32 << 20
	// readAtOnce is the clusters of one query.
	readAtOnce = 200
)

type partKey struct{ tenant, cluster, part string }

// content is that of one part. Its readers share its slices, and must not change them.
type content struct {
	digest   string
	size     int
	releases inventory.Releases
	machines inventory.Machines
}

// contents spares a listing the decoding of the parts that have not changed, which would be most of a page's time.
type contents struct {
	mu     sync.Mutex
	byPart map[partKey]*content
	size   int
}

// read returns each view's content, which is never older than the view.
func (c *contents) read(r *catalog.Reader, views []*view) ([]*content, error) {
	found, missing := make([]*content, len(views)), map[partKey]int{}
	var clusters []any
	c.mu.Lock()
	for i, v := range views {
		key := partKey{r.Tenant, v.Cluster, v.Part}
		if found[i] = c.byPart[key]; found[i] == nil || found[i].digest != v.Digest {
			found[i], missing[key], clusters = &content{}, i, append(clusters, v.Cluster)
		}
	}
	c.mu.Unlock()
	for some := range slices.Chunk(slices.Compact(clusters), readAtOnce) {
		if err := r.Each(func(rows *sql.Rows) error {
			key := partKey{tenant: r.Tenant}
			var state, current sql.RawBytes
			if err := rows.Scan(&key.cluster, &key.part, &state, &current); err != nil {
				return err
			}
			i, wanted := missing[key]
			if !wanted {
				return nil
			}
			err := found[i].decode(key.part, state, current)
			if err == nil {
				c.keep(key, found[i])
			}
			return err
		}, contentsQuery(len(some)), append([]any{r.Tenant}, some...)...); err != nil {
			return found, err
		}
	}
	return found, nil
}

// contentsQuery reads the views again, since a report may have come in between, and a content is kept by its own digest.
func contentsQuery(clusters int) string {
	places := make([]string, clusters)
	for i := range places {
		places[i] = fmt.Sprint("$", i+2)
	}
	return `SELECT p.cluster, p.part, p.state, v.state FROM cluster_parts p
		JOIN cluster_views v ON v.tenant = p.tenant AND v.cluster = p.cluster AND v.part = p.part
		WHERE p.tenant = $1 AND p.cluster IN (` + strings.Join(places, ", ") + `)`
}

func (c *content) decode(part string, state, current []byte) error {
	var v view
	if err := json.Unmarshal(current, &v); err != nil {
		return err
	}
	c.digest, c.size = v.Digest, len(state)
	if part != releases {
		return json.Unmarshal(state, &c.machines)
	}
	err := json.Unmarshal(state, &c.releases)
	for i := range c.releases.Items {
		c.releases.Items[i].Migrate()
	}
	return err
}

func (c *contents) keep(key partKey, fresh *content) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPart == nil {
		c.byPart = map[partKey]*content{}
	} else if old := c.byPart[key]; old != nil {
		c.size -= old.size
	}
	c.byPart[key], c.size = fresh, c.size+fresh.size
	// A listing reads its parts in one order, so to drop the oldest would drop just what it needs next.
	for key, old := range c.byPart {
		if c.size <= maxDecoded {
			break
		}
		c.size -= old.size
		delete(c.byPart, key)
	}
}
