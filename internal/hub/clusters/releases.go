package clusters

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
)

const maxDigest = 64

func (s service) reportReleases(
	ctx context.Context, tenant string, in *Reported[inventory.ReleasesReport],
) (none inventory.Receipt, _ error) {
	u, list := update{Report: in.Body.Report, cluster: in.Name, part: releases}, in.Body.Releases
	if list == nil && len(in.Body.Details)+len(in.Body.Stacks) > 0 {
		return none, api.Invalid("details", "need their releases")
	} else if list == nil {
		return s.take(ctx, tenant, u)
	}
	digests, err := digestsOf(list)
	if err != nil {
		return none, err
	}
	details, err := detailsOf(in.Body, digests)
	if err != nil {
		return none, err
	}
	list.View = inventory.View{}
	u.content = catalog.Encode(list)
	u.details = func(tx *catalog.Tx) ([]string, error) {
		if err := announce(tx, in.Name, list); err != nil {
			return nil, err
		}
		return storeDetails(tx, in.Name, digests, details)
	}
	return s.take(ctx, tenant, u)
}

// detailsOf encodes those of a report, by their keys.
func detailsOf(report inventory.ReleasesReport, digests map[string]string) (map[string]string, error) {
	details := map[string]string{}
	add := func(field, key, digest string, detail any, limit int) error {
		if own, listed := digests[key]; !listed || own != digest {
			return api.Invalid(field, "is of none of the releases, by name and digest")
		}
		details[key] = catalog.Encode(detail)
		if len(details[key]) > limit {
			return api.Invalid(field, "has %d bytes, and the limit is %d", len(details[key]), limit)
		}
		return nil
	}
	for i, d := range report.Details {
		if err := add(fmt.Sprintf("details[%d]", i), d.Release.Key(), d.Release.Digest, d, inventory.MaxDetail); err != nil {
			return nil, err
		}
	}
	for i, d := range report.Stacks {
		field := fmt.Sprintf("stacks[%d]", i)
		if len(d.Graph) > inventory.MaxGraph {
			return nil, api.Invalid(field+".graph", "may have at most %d releases", inventory.MaxGraph)
		} else if err := add(field, d.Stack.Key(), d.Stack.Digest, d, inventory.MaxStackDetail); err != nil {
			return nil, err
		}
	}
	return details, nil
}

func digestsOf(list *inventory.Releases) (map[string]string, error) {
	if len(list.Items) > inventory.MaxReleases {
		return nil, api.Invalid("releases.items", "may be at most %d", inventory.MaxReleases)
	} else if len(list.Stacks) > inventory.MaxStacks {
		return nil, api.Invalid("releases.stacks", "may be at most %d", inventory.MaxStacks)
	}
	digests := make(map[string]string, len(list.Items))
	add := func(field, key, namespace, name, digest string) error {
		if err := cmp.Or(api.CheckName(field+".namespace", namespace, catalog.MaxName), api.CheckName(field+".name", name, maxName),
			catalog.CheckLine(field+".digest", digest, maxDigest)); err != nil {
			return err
		} else if _, again := digests[key]; again {
			return api.Invalid(field, "repeats %s", key)
		}
		digests[key] = digest
		return nil
	}
	for i, r := range list.Items {
		if err := add(fmt.Sprintf("releases.items[%d]", i), r.Key(), r.Namespace, r.Name, r.Digest); err != nil {
			return nil, err
		}
	}
	for i, s := range list.Stacks {
		if err := add(fmt.Sprintf("releases.stacks[%d]", i), s.Key(), s.Namespace, s.Name, s.Digest); err != nil {
			return nil, err
		}
	}
	return digests, nil
}

// storeDetails also drops those of the releases that have gone. One that is out of date
// stays until the next arrives.
func storeDetails(tx *catalog.Tx, cluster string, digests, details map[string]string) (wanted []string, _ error) {
	stored := map[string]string{}
	if err := tx.Each(func(rows *sql.Rows) error {
		var name, digest string
		err := rows.Scan(&name, &digest)
		stored[name] = digest
		return err
	}, `SELECT name, digest FROM cluster_releases WHERE tenant = $1 AND cluster = $2`, tx.Tenant, cluster); err != nil {
		return nil, err
	}
	for name := range stored {
		if _, listed := digests[name]; !listed {
			if err := tx.Exec([]string{`DELETE FROM cluster_releases WHERE tenant = $1 AND cluster = $2 AND name = $3`}, tx.Tenant,
				cluster, name); err != nil {
				return nil, err
			}
		}
	}
	for name, digest := range digests {
		if detail, sent := details[name]; sent {
			tx.Put(detailsTable, tx.Tenant, cluster, name, digest, detail)
		} else if has, exists := stored[name]; !exists || has != digest {
			wanted = append(wanted, name)
		}
	}
	slices.Sort(wanted)
	return wanted, nil
}
