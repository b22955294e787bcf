package sops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/getsops/sops/v3/shamir"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const (
	dataKeySize = 32
	// maxServiceKeys bounds the programs and requests that one file can cause.
	maxServiceKeys = 256
)

type failure struct {
	listedKey
	err error
}

// dataKey tries keys in order until threshold groups have each given their part: the data key itself, or a share of it.
func (r *keyring) dataKey(ctx context.Context, keys []listedKey, threshold int) ([]byte, error) {
	size := dataKeySize
	if threshold > 1 {
		size += shamir.ShareOverhead
	}
	parts, asked := map[int][]byte{}, 0
	var failures []failure
	for _, key := range keys {
		if parts[key.group] != nil {
			continue
		}
		if key.Kind != Age {
			asked++
		}
		if asked > maxServiceKeys {
			return nil, fmt.Errorf("it lists more than %d SOPS keys other than age's; encrypt it for fewer", maxServiceKeys)
		}
		part, err := r.unwrap(ctx, key.Key)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err == nil && len(part) != size {
			err = ErrDamaged
		}
		if err != nil {
			failures = append(failures, failure{key, err})
			continue
		}
		parts[key.group] = part
		if len(parts) == threshold {
			return combine(slices.Collect(maps.Values(parts)))
		}
	}
	failures = slices.DeleteFunc(failures, func(f failure) bool { return parts[f.group] != nil })
	if slices.ContainsFunc(failures, func(f failure) bool { return outage.Is(f.err) }) {
		outage.Note(ctx)
	}
	return nil, r.explain(failures, len(parts), threshold)
}

func combine(parts [][]byte) ([]byte, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	key, err := shamir.Combine(parts)
	if err != nil {
		return nil, errors.New("the shares of its SOPS key groups do not fit together; restore the file")
	}
	return key, nil
}

// explain has a fault for each key that might have helped, and one for all the age recipients of a group.
func (r *keyring) explain(failures []failure, opened, threshold int) (faults textfile.Faults) {
	if threshold > 1 {
		faults = append(faults, textfile.Faultf(0, "it takes %d SOPS key groups to decrypt it, and only %d could be opened", threshold, opened))
	}
	recipients, lines := map[int][]string{}, map[int]int{}
	for _, f := range failures {
		switch {
		case errors.Is(f.err, errNoAgeKey):
			if threshold > 1 && lines[f.group] == 0 {
				lines[f.group] = f.line
			}
			recipients[f.group] = append(recipients[f.group], f.Recipient)
		case f.Kind == Age:
			faults = append(faults, textfile.Faultf(f.line, "the SOPS data key for %s is damaged; restore the file", f.Recipient))
		default:
			faults = append(faults, textfile.Faultf(f.line, "it is encrypted with SOPS for the %s: %v", f.Key, f.err))
		}
	}
	for group, names := range recipients {
		faults = append(faults, textfile.Faultf(lines[group], "%s", r.age().missing(names)))
	}
	slices.SortStableFunc(faults, func(a, b textfile.Fault) int { return a.Line - b.Line })
	return faults
}
