package reporting

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/inventory/read"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// detailsAtOnce is in bytes. It keeps the hub's transaction short, and leaves the rest of a report to the list.
const detailsAtOnce = 2 << 20

// Target is a cluster whose releases are reported.
type Target struct {
	Connect func() (*deploy.Cluster, error)
	// Namespace is tried if no others can be listed.
	Namespace string
}

// Releases reports those of some clusters, by name, until ctx ends.
func (r *Reporter) Releases(ctx context.Context, targets map[string]Target) {
	var lines sync.WaitGroup
	defer lines.Wait()
	for i, name := range slices.Sorted(maps.Keys(targets)) {
		l := &releaseLine{line: line{reporter: r, cluster: name, part: "releases", nudges: r.nudgesOf(name)}, target: targets[name]}
		lines.Go(func() {
			// Many are spread over an interval, and a few need not wait for that.
			if retry.Sleep(ctx, time.Duration(i)*min(r.Interval/time.Duration(len(targets)), MinInterval)) == nil {
				l.repeat(ctx, l.round)
			}
		})
	}
}

type releaseLine struct {
	line
	target  Target
	tracker *read.Tracker
	// welcome is set while the hub takes reports. Until then the cluster is not troubled.
	welcome bool
	// digests are those of the details that the hub is thought to have, or nil if that is not known.
	digests map[string]string
}

func (l *releaseLine) round(ctx context.Context) (err error) {
	if !l.welcome {
		if _, err := l.put(ctx, l.header()); err != nil {
			return err
		}
	}
	defer func() { l.welcome = !hubclient.Refused(err) }()
	list, err := l.read(ctx)
	if err != nil {
		return l.unreadable(ctx, err)
	}
	// In the content, the time would make each report differ from the last.
	l.checkedAt, list.CheckedAt = list.CheckedAt, time.Time{}
	return l.tell(ctx, inventory.Digest(list), func() (inventory.Receipt, error) { return l.send(ctx, list) })
}

// read keeps what it has read if it runs out of time, so the next round gets further.
func (l *releaseLine) read(ctx context.Context) (*inventory.Releases, error) {
	if l.tracker == nil {
		cluster, err := l.target.Connect()
		if err != nil {
			return nil, err
		}
		l.tracker = read.Track(cluster, read.Options{Namespaces: strings.Fields(l.target.Namespace),
			Refresh: quiet * l.reporter.Interval, ForHub: true})
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return l.tracker.Releases(ctx)
}

// send offers the details that have changed, and then those that the hub asks for.
func (l *releaseLine) send(ctx context.Context, list *inventory.Releases) (inventory.Receipt, error) {
	digests, details := map[string]string{}, map[string]any{}
	for _, r := range list.Items {
		digests[r.Key()], details[r.Key()] = r.Digest, l.tracker.Known(r)
	}
	for _, s := range list.Stacks {
		digests[s.Key()], details[s.Key()] = s.Digest, l.tracker.KnownStack(s)
	}
	wanted := slices.DeleteFunc(slices.Sorted(maps.Keys(digests)), func(key string) bool {
		return l.digests == nil || l.digests[key] == digests[key]
	})
	for left := len(digests) + 1; ; {
		report, size := inventory.ReleasesReport{Report: l.header(), Releases: list}, 0
		for i := 0; i < len(wanted) && size < detailsAtOnce; i++ {
			switch detail := details[wanted[i]].(type) {
			case *inventory.ReleaseDetail:
				size += add(&report.Details, detail)
			case *inventory.StackDetail:
				size += add(&report.Stacks, detail)
			}
		}
		receipt, err := l.put(ctx, report)
		if err != nil {
			return receipt, err
		}
		// A replica that reports too may undo the progress; the next round goes on.
		if l.digests, wanted = digests, receipt.Wanted; len(wanted) == 0 || len(wanted) >= left {
			return receipt, nil
		}
		left = len(wanted)
	}
}

// add returns the bytes by which the report has grown.
func add[T any](details *[]T, detail *T) int {
	if detail == nil {
		return 0
	}
	*details = append(*details, *detail)
	text, _ := json.Marshal(detail)
	return len(text)
}
