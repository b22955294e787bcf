package steer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// errNoSetup refuses to go on without a stack's timeouts and other settings, as that could undo a sound change.
var errNoSetup = errors.New("an earlier Lockstep has applied the stack, so its timeouts are only in its file; " +
	"use the command line with that file, or apply a change first")

// recall gives a deployment that has no file what its ledger has kept of one.
func recall(ctx context.Context, d *deploy.Deployment, o Order) error {
	if d.File == nil || d.File.Path != "" {
		return nil
	}
	ledger, err := d.Ledger(ctx)
	if err != nil {
		return err
	}
	if pending := ledger.Pending(); pending != nil && pending.Rollout != nil {
		d.Rollout.KeptChecks = slices.ContainsFunc(pending.Rollout.WavesToCome(), func(w releases.Wave) bool { return len(w.Checks) > 0 })
	}
	// What has failed may have failed for its settings.
	r := ledger.Latest(func(r *releases.Revision) bool {
		return r.Status == releases.StatusPending || r.Status == releases.StatusCommitted || r.Owed()
	})
	if r == nil || r.Setup == nil || len(r.Setup.Waves) == 0 {
		if d.Stack != nil {
			return errNoSetup
		}
		return nil
	}
	names := namesIn(r, o)
	d.File.Waves, d.File.WaveOf, d.File.Unlisted = r.Setup.Waves, wavesIn(r, d.File, names), r.Unlisted
	d.Rollout.Tolerate = max(d.Rollout.Tolerate, uint(max(r.Setup.Tolerate, 0)))
	if d.Stack != nil {
		d.File.Stack.Releases, d.File.Stack.History = releasesIn(r, names), r.Setup.History
		return nil
	}
	// A fleet has these from its author's flags, so a console's own come first.
	own := settingsOf(r, 0)
	fill(&d.Options.Timeout, own.Timeout)
	fill(&d.Options.Grace, own.Grace)
	fill(&d.Options.Settle, own.Settle)
	fill(&d.Options.History, own.History)
	fill(&d.Options.Concurrency, own.Concurrency)
	return nil
}

func fill[T comparable](option, kept *T) {
	if kept != nil {
		*option = cmp.Or(*option, *kept)
	}
}

func settingsOf(r *releases.Revision, index int) releases.Settings {
	if index < 0 || index >= len(r.Setup.Settings) {
		return releases.Settings{}
	}
	return r.Setup.Settings[index]
}

// namesIn gives the order's name for each of the author's clusters. A name counts only for one that the page could not tell by its ID.
func namesIn(r *releases.Revision, o Order) map[string]string {
	names := map[string]string{}
	for _, p := range r.Parts {
		author := p.ClusterName()
		if _, seen := names[author]; seen {
			continue
		}
		names[author] = o.Members[inventory.Digest(p.ClusterID())]
		if names[author] == "" && slices.Contains(o.Clusters, author) {
			names[author] = author
		}
	}
	return names
}

// wavesIn puts a cluster that the revision does not have in the last wave.
func wavesIn(r *releases.Revision, file *stackfile.File, names map[string]string) map[string]string {
	known, waveOf := map[string]bool{}, map[string]string{}
	for _, wave := range r.Setup.Waves {
		known[wave.Name] = true
	}
	for _, c := range file.Clusters {
		waveOf[c.Context] = r.Setup.Waves[len(r.Setup.Waves)-1].Name
	}
	for _, p := range r.Parts {
		if name := names[p.ClusterName()]; name != "" && known[p.Wave] {
			waveOf[name] = p.Wave
		}
	}
	return waveOf
}

// releasesIn lists those that stay in the stack. They have no sources, which neither a rollback nor a resume needs.
func releasesIn(r *releases.Revision, names map[string]string) (listed []stackfile.Release) {
	on, stays := map[string]map[string]*stackfile.Placement{}, map[string]bool{}
	for _, p := range r.Parts {
		if name := names[p.ClusterName()]; name != "" && !p.Role.Leaves() {
			if on[p.Release] == nil {
				on[p.Release], stays[p.Release] = map[string]*stackfile.Placement{}, true
			}
			on[p.Release][name] = &stackfile.Placement{Settings: settingsOf(r, p.Settings)}
		}
	}
	for _, node := range r.Graph.Only(stays) {
		own := stackfile.Release{OwnedBy: ownerOf(node.Release), On: on[node.Release]}
		for _, need := range node.Needs {
			own.Needs = append(own.Needs, ownerOf(need))
		}
		listed = append(listed, own)
	}
	return listed
}

func ownerOf(key string) release.OwnedBy {
	namespace, name, _ := strings.Cut(key, "/")
	return release.OwnedBy{Namespace: namespace, Release: name}
}
