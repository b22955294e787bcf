package remote

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/release"
)

func readOrder(text json.RawMessage) (o order, _ error) {
	err := rpc.Decode(text, &o)
	if o.Protocol > Protocol {
		return o, fmt.Errorf("the order is of protocol %d, and this worker speaks %d; upgrade it, and apply again", o.Protocol, Protocol)
	} else if err != nil || o.Protocol < 1 {
		return o, errors.New("the order is damaged; apply again")
	}
	return o, nil
}

type reportKey struct {
	subject string
	catchUp bool
}

// report remembers one, and returns it as the hub takes it.
func (a *Agent) report(key reportKey, report releases.Report) json.RawMessage {
	text, _ := json.Marshal(report)
	a.reports.Store(key, json.RawMessage(text))
	return text
}

func (a *Agent) latestReports(subject string) (reports []json.RawMessage) {
	for _, catchUp := range []bool{false, true} {
		if text, found := a.reports.Load(reportKey{subject, catchUp}); found {
			reports = append(reports, text.(json.RawMessage))
		}
	}
	return reports
}

// coordinator returns one for an order's members, with a stand-in for their home that has the given ledger.
func (a *Agent) coordinator(ctx context.Context, subject string, o order, ledger *releases.Ledger) (*rollout.Coordinator, *local, error) {
	l, _, err := a.open(ctx, o.Scope, subject)
	if err != nil {
		return nil, nil, err
	}
	definitions := make([]definition, len(o.Members))
	for i, m := range o.Members {
		definitions[i] = m.Definition
	}
	if err := l.add(o.KnownAs, definitions, nil); err != nil {
		return nil, nil, err
	}
	home := rollout.StandIn(o.Change.Home, ledger)
	c := &rollout.Coordinator{ID: strings.ToLower(rand.Text()[:12]), Actor: o.Scope.Settings.Actor,
		LockWait: o.Scope.Settings.Options().LockWait(len(l.members))}
	if o.Scope.Stack {
		c.Stack = &rollout.Stack{Name: o.Scope.Name.String(), Homes: []releases.Member{home}, Places: map[string]rollout.Place{},
			Graph: o.Graph, Seen: ledger, Keeper: home.Name()}
	} else {
		c.Members = []releases.Member{home}
	}
	for i, m := range l.members {
		c.Members = append(c.Members, m)
		if o.Scope.Stack {
			c.Stack.Places[m.Name()] = rollout.Place{Cluster: o.Scope.Cluster, Release: definitions[i].Owner.String()}
		}
	}
	return c, l, nil
}

// Obey implements [releases.Agent]. It settles what the cluster owes.
func (a *Agent) Obey(ctx context.Context, subject string, text json.RawMessage, _ releases.Caller) (json.RawMessage, error) {
	o, err := readOrder(text)
	if err != nil || o.Owed == nil {
		return nil, err
	}
	report := releases.Report{Settled: map[string][]string{}}
	if o.Begun != nil {
		if report.Parts, err = a.finish(ctx, subject, o); err != nil {
			return nil, err
		} else if report.Parts != nil {
			report.CaughtUp = o.Begun.ID
		}
	}
	c, l, err := a.coordinator(ctx, subject, o, o.Owed)
	if err != nil {
		return nil, err
	}
	result, err := c.Recover(ctx)
	for _, r := range result.Ledger.Revisions {
		for _, p := range r.Parts {
			if !p.Owes {
				report.Settled[r.ID] = append(report.Settled[r.ID], p.ID)
			}
		}
	}
	sent := a.report(reportKey{subject, false}, report)
	if o.IsHome {
		// No other worker records a home's own report.
		err = errors.Join(err, a.Record(ctx, subject, []releases.TargetReport{{Target: o.Scope.Cluster, Report: sent}}))
	}
	return sent, l.redactError(err)
}

func (l *local) redactError(err error) error {
	for i := 0; err != nil && i < len(l.members); i++ {
		err = l.members[i].RedactError(err)
	}
	return err
}

// Record implements [releases.Agent]. It writes reports into the ledger that this cluster keeps, for those who read only that.
func (a *Agent) Record(ctx context.Context, subject string, sent []releases.TargetReport) error {
	var reports []releases.Report
	for _, r := range sent {
		reports = appendReport(reports, r.Target, r.Report)
	}
	kind, path, _ := strings.Cut(subject, " ")
	namespace, name, _ := strings.Cut(path, "/")
	s := scope{Name: release.OwnedBy{Namespace: namespace, Release: name}, Stack: kind == "stack"}
	l, _, err := a.open(ctx, s, subject)
	if err == nil && !s.Stack {
		err = l.add("", []definition{{Owner: s.Name}}, nil)
	}
	for err == nil {
		var before *releases.Ledger
		if before, err = l.share.Home().Home().Load(ctx, nil); err != nil {
			break
		}
		after := before.With(reports)
		if after == before {
			break
		}
		after.Serial++
		if err = l.share.Home().Home().Swap(ctx, after); errors.Is(err, releases.ErrConflict) {
			err = context.Cause(ctx)
		}
	}
	return err
}
