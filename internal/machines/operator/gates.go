package operator

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	kubeclient "github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/machines"
	"github.com/lockstep-fleet/lockstep/internal/operator/sendto"
	"github.com/lockstep-fleet/lockstep/internal/operator/underway"
	"github.com/lockstep-fleet/lockstep/internal/probe"
)

const (
	reasonFrozen = "Frozen"
	askTimeout   = 5 * time.Second

	freezeGate = "freeze"
	alertGate  = "alerts/"
	hubGate    = "hub/"
)

// gates find out what holds machines back from outside. Each returns nothing if it is open,
// and is shut if it cannot tell.
type gates struct {
	*Controller
	api   *kubeclient.Client
	locks underway.Locks

	mu   sync.Mutex
	shut map[string]closure
}

type closure struct {
	why   v1alpha1.Outcome
	until time.Time
}

// ask believes a shut gate for a while, and an open one never. A gate that is slow to
// answer is asked seldom, as it holds the planner up.
func (g *gates) ask(key string, period time.Duration, find func() v1alpha1.Outcome) v1alpha1.Outcome {
	g.mu.Lock()
	known := g.shut[key]
	g.mu.Unlock()
	start := time.Now()
	if start.Before(known.until) {
		return known.why
	}
	why := find()
	if why.Reason != "" {
		g.blockFor(key, why, period+4*time.Since(start))
	}
	return why
}

func (g *gates) block(key string, why v1alpha1.Outcome) { g.blockFor(key, why, time.Second) }

func (g *gates) blockFor(key string, why v1alpha1.Outcome, period time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut[key] = closure{why, time.Now().Add(period)}
}

func (g *gates) frozen(ctx context.Context) v1alpha1.Outcome {
	return g.ask(freezeGate, time.Second, func() (none v1alpha1.Outcome) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		if f, err := freeze.Get(ctx, g.api); err != nil {
			return machines.Pending("FreezeUnknown", "%v", err)
		} else if f != nil {
			return machines.Pending(reasonFrozen, "%s has frozen the cluster: %s", f.Actor, f.Reason)
		}
		return none
	})
}

// releasing is shut while a release or a stack changes the cluster, or a stack's rollout needs it as its home.
func (g *gates) releasing(ctx context.Context) (none v1alpha1.Outcome) {
	change, err := g.locks.Change(ctx, g.cache, client.UnsafeDisableDeepCopy)
	if err != nil {
		return machines.Pending(underway.Reason, "%v", err)
	} else if change != "" {
		return machines.Pending(underway.Reason, "%s", change)
	}
	return none
}

func (g *gates) alerting(ctx context.Context, b *v1alpha1.MachineBudget) v1alpha1.Outcome {
	return g.ask(fmt.Sprint(alertGate, b.UID, b.Generation), 2*time.Second, func() (none v1alpha1.Outcome) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		if err := g.askPrometheus(ctx, b.Spec.Alerts); err != nil {
			return machines.Pending("Alert", "the alerts of MachineBudget %s are not known to be quiet: %v", b.Name, err)
		}
		return none
	})
}

func (g *gates) askPrometheus(ctx context.Context, alerts *v1alpha1.Alerts) error {
	selector, headers := `alertstate="firing"`, map[string]string{}
	if alerts.Match != "" {
		selector += ",alertname=~" + strconv.Quote(alerts.Match)
	}
	if alerts.Ignore != "" {
		selector += ",alertname!~" + strconv.Quote(alerts.Ignore)
	}
	vars := probe.Vars{}
	if alerts.SecretName != "" {
		secret := &corev1.Secret{}
		if err := g.Client.Get(ctx, client.ObjectKey{Namespace: g.Namespace, Name: alerts.SecretName}, secret); err != nil {
			return err
		}
		if err := sendto.Check(secret, "token", alerts.URL); err != nil {
			return err
		}
		// As a variable, so that nothing in the token is taken for one.
		headers["Authorization"], vars["token"] = "Bearer ${token}", strings.TrimSpace(string(secret.Data["token"]))
		if strings.Contains(alerts.URL+selector, "${") {
			return errors.New("with a secretName, the URL and the expressions cannot have ${ in them")
		}
	}
	return probe.Prometheus{URL: alerts.URL, Query: "group by (alertname) (ALERTS{" + selector + "})", Max: new(0.0), AllowEmpty: true,
		Headers: headers}.Run(ctx, vars)
}

// vacancies says how many more permits one of the hub's budgets has.
func (g *gates) vacancies(ctx context.Context, name string, detail bool) (free int, why v1alpha1.Outcome) {
	why = g.ask(hubGate+name, planPoll/2, func() (none v1alpha1.Outcome) {
		limit, holders, err := g.align(ctx, name)
		free = limit - len(holders)
		if err != nil {
			return machines.Pending(reasonHubBudgetUnknown, "cannot read the hub's budget %s: %v", name, err)
		} else if free <= 0 {
			return hubFull(name, holders, detail)
		}
		return none
	})
	return free, why
}

func hubFull(name string, holders []string, detail bool) v1alpha1.Outcome {
	return machines.Pending(reasonHubBudget, "the hub's budget %s has no permit left%s", name, machines.Naming(holders, detail))
}
