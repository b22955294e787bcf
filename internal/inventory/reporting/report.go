// Package reporting tells a hub what a cluster holds. It may import inventory, releases, deploy and hubclient.
//
// Nothing depends on a report, so no failure here stops anything else: each is logged
// once, and tried again.
package reporting

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/inventory/read"
)

// The default and limits of an interval.
const (
	DefaultInterval = 15 * time.Second
	MinInterval     = 100 * time.Millisecond
	MaxInterval     = inventory.MaxInterval * time.Second / quiet
)

// These count intervals.
const (
	// quiet is how long the hub hears nothing while nothing changes.
	quiet = 4
	// shunned is how long a refusal is believed.
	shunned = 20
)

// timeout bounds a reading of a cluster, and a request to the hub.
const timeout = time.Minute

// Reporter's fields must not change once it runs.
type Reporter struct {
	Hub *hubclient.Client
	// Name is such as "worker edge".
	Name string
	// Interval spaces its looks at a cluster.
	Interval time.Duration
	Log      *slog.Logger

	// warned keeps a worker with a thousand targets from as many warnings of one cause.
	warned sync.Map
	// nudges has a channel for each cluster.
	nudges sync.Map
}

func (r *Reporter) warnOnce(message, cluster string, err error) {
	if _, again := r.warned.LoadOrStore(message, true); !again {
		r.Log.Warn(message, "cluster", cluster, "error", err)
	}
}

// line is the reports of one part of one cluster.
type line struct {
	reporter      *Reporter
	cluster, part string
	// sent is the digest of what the hub last took, and receipt is its answer's.
	sent, receipt string
	// silent counts the intervals since.
	silent int
	// checkedAt is when the oldest health in the content was read, if that is known.
	checkedAt time.Time
	// nudges may be nil.
	nudges <-chan struct{}
}

// repeat calls round at each interval until ctx ends, and less often after a refusal.
func (l *line) repeat(ctx context.Context, round func(context.Context) error) {
	for {
		pause, nudges := l.reporter.Interval, l.nudges
		if err := round(ctx); hubclient.Refused(err) {
			l.reporter.warnOnce("the hub refuses reports of "+l.part+", so its console will not show them", l.cluster, err)
			pause, nudges = pause*shunned, nil
		} else if err != nil && ctx.Err() == nil {
			l.reporter.Log.Debug("a report did not reach the hub", "cluster", l.cluster, "error", err)
		}
		select {
		case <-time.After(pause):
		case <-nudges:
		case <-ctx.Done():
			return
		}
	}
}

func (l *line) header() inventory.Report {
	report := inventory.Report{Reporter: l.reporter.Name, IntervalSeconds: int(math.Ceil((quiet * l.reporter.Interval).Seconds()))}
	if !l.checkedAt.IsZero() {
		report.AgeSeconds = int(time.Since(l.checkedAt).Seconds())
	}
	return report
}

func (l *line) put(ctx context.Context, report any) (receipt inventory.Receipt, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := l.reporter.Hub.Do(ctx, http.MethodPut, "/v1alpha1/clusters/"+url.PathEscape(l.cluster)+"/"+l.part, report, &receipt)
	return receipt, err
}

// tell calls send if the hub does not have the content with this digest. Otherwise it
// vouches for that from time to time.
func (l *line) tell(ctx context.Context, digest string, send func() (inventory.Receipt, error)) error {
	if digest == l.sent {
		if l.silent++; l.silent < quiet {
			return nil
		}
		beat := l.header()
		beat.Digest = l.receipt
		receipt, err := l.put(ctx, beat)
		if err != nil {
			return err
		} else if receipt.Digest == l.receipt {
			l.silent = 0
			return nil
		}
	}
	l.sent = ""
	receipt, err := send()
	if refusal, ok := errors.AsType[*hubclient.Error](err); ok &&
		(refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusRequestEntityTooLarge) {
		// Those who look should learn why there is nothing new to see.
		return errors.Join(err, l.tellOf(ctx, errors.New("the hub has refused the report: "+refusal.Message)))
	} else if err == nil && len(receipt.Wanted) == 0 {
		l.sent, l.receipt, l.silent = digest, receipt.Digest, 0
	}
	return err
}

// tellOf says why there is no content.
func (l *line) tellOf(ctx context.Context, cause error) error {
	report := l.header()
	report.Error = cause.Error()
	if l.silent++; l.sent == report.Error && l.silent < quiet {
		return nil
	}
	l.sent = ""
	_, err := l.put(ctx, report)
	if err == nil {
		l.sent, l.silent = report.Error, 0
	}
	return err
}

func (l *line) unreadable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	l.reporter.warnOnce("a cluster's "+l.part+" cannot be read, as the hub's console will say", l.cluster, cause)
	return l.tellOf(ctx, cause)
}

// Machines reports a cluster's until ctx ends. Of a cluster without any it says
// nothing, beyond once that the last has gone.
func (r *Reporter) Machines(ctx context.Context, cluster string, cache client.Reader) {
	l, shown := &line{reporter: r, cluster: cluster, part: "machines"}, false
	l.repeat(ctx, func(ctx context.Context) error {
		machines, err := read.Machines(ctx, cache, time.Now())
		if err != nil {
			return l.unreadable(ctx, err)
		}
		some := len(machines.Items) > 0
		if shown = shown || some; !shown {
			return nil
		}
		err = l.tell(ctx, inventory.Digest(machines), func() (inventory.Receipt, error) {
			return l.put(ctx, inventory.MachinesReport{Report: l.header(), Machines: machines})
		})
		shown = some || err != nil
		return err
	})
}
