package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/release"
)

// fleetShelfLife is [planShelfLife] for a member. It is longer, or else planning
// a large fleet would itself make the first plans stale.
const fleetShelfLife = time.Minute

// ToApply makes the member plan an apply.
func (m *Member) ToApply(in record.Input) {
	if in.Blind != nil {
		m.record.Blindfold()
	}
	m.makePlan = func(ctx context.Context) (*Plan, error) { return m.Release.plan(ctx, m.withOutlook(in)) }
}

// ToApplySaved makes the member plan its part of a saved plan.
func (m *Member) ToApplySaved(whole *SavedPlan) {
	m.makePlan = func(ctx context.Context) (*Plan, error) {
		i := slices.IndexFunc(whole.Fleet, func(part *SavedPlan) bool { return part != nil && part.Cluster == m.State().ID })
		if i < 0 {
			return nil, unavailable{errors.New("the plan was not made for this cluster")}
		}
		return m.savedPlanner(whole.Fleet[i])(ctx)
	}
}

// ToReapply makes the member plan the objects of its part of a saved plan, whatever has changed since.
func (m *Member) ToReapply(part *SavedPlan) {
	planSaved := m.savedPlanner(part)
	m.makePlan = func(ctx context.Context) (*Plan, error) {
		plan, err := planSaved(ctx)
		if plan != nil {
			plan.stale = nil
		}
		return plan, err
	}
}

// ToRollBack makes the member plan a return to what it ran at a fleet revision.
func (m *Member) ToRollBack(number int, parts map[string]*releases.Part) {
	m.makePlan = func(ctx context.Context) (*Plan, error) {
		part := parts[m.State().ID]
		if part == nil || part.LeftOut != "" || part.Revision == 0 {
			return nil, unavailable{fmt.Errorf("it had no part in fleet revision %d, so it has nothing to go back to", number)}
		}
		return m.rollbackPlanner(part.Revision)(ctx)
	}
}

// ToUninstall makes the member plan an uninstall.
func (m *Member) ToUninstall() {
	m.makePlan = func(ctx context.Context) (*Plan, error) {
		plan, err := m.planUninstall(ctx)
		if errors.Is(err, release.ErrNotFound) {
			return m.idlePlan(), nil
		}
		return plan, err
	}
}

// idlePlan leaves the release as it is, installed or not.
func (m *Member) idlePlan() *Plan {
	plan := &Plan{Release: m.owner.Release, Namespace: m.owner.Namespace, Quiet: true, Changes: []Change{}, planner: m.newPlanner()}
	if latest := m.record.Latest(); latest != nil && m.keeps {
		plan.Revision = latest.Deployed
	}
	return plan
}

// Planned returns the member's latest plan, or nil.
func (m *Member) Planned() *Plan { return m.plan }

// Live is [Plan.Live] for what the member has staged or planned in this tenure.
func (m *Member) Live() []object.Map {
	if m.applier != nil {
		return m.applier.Live()
	} else if m.plan != nil {
		return m.plan.Live()
	}
	return nil
}

// Unverified is [Plan.Unverified] for what the member has last staged or planned.
func (m *Member) Unverified() []ObjectStatus {
	if m.staged {
		return m.unverified
	}
	return m.plan.Unverified()
}

// description is the plan's, as it may be stored.
func (m *Member) description() string {
	if s := m.plan.planner; m.RedactFleet != nil && s.Input.Description != "" {
		return m.RedactFleet(s.Input.Description)
	}
	return m.plan.planner.Input.Description
}

func (m *Member) shelfLife() time.Duration {
	if m.stack == nil {
		return fleetShelfLife
	}
	return max(fleetShelfLife, time.Duration(m.stack.locks.Load())*ttlPerLock)
}

func (m *Member) planIsFresh() bool { return time.Since(m.planned) < m.shelfLife() }

// Plan implements [releases.Member].
func (m *Member) Plan(ctx context.Context) (_ releases.Proposal, err error) {
	if !m.planIsFresh() || m.needsReplanned() {
		defer m.after(ctx, &err)
		if err := m.replan(ctx); err != nil {
			return releases.Proposal{}, err
		}
	}
	proposal := releases.Proposal{Quiet: m.plan.Quiet}
	if m.plan.cast != nil {
		proposal.Record = *Summary(m.plan.cast.Release)
	} else if kept := m.record.SummaryOf(m.plan.Revision); kept != nil {
		proposal.Record = *kept
	}
	if m.plan.Quiet {
		proposal.Healthy = m.stack != nil && !m.unread && m.plan.Unhealthy() == ""
	} else {
		m.needsLock()
	}
	return proposal, nil
}

func (m *Member) replan(ctx context.Context) (err error) {
	if m.plan != nil {
		m.client.ForgetKinds()
	}
	if m.stack != nil {
		m.plan, err = m.planInStack(ctx)
	} else {
		m.plan, err = m.planMending(ctx, m.makePlan)
	}
	if m.Preview {
		m.describe(ctx, m.plan)
		return err
	}
	if err == nil && !m.plan.Quiet {
		err = m.refuseFrozenAt(ctx, planning)
	}
	if err == nil {
		m.planned, err = time.Now(), m.finishMigration(ctx)
	}
	if err == nil && m.stack != nil && m.plan.Quiet && m.plan.Unhealthy() == "" {
		m.plan.healthy = true
		m.plan.shed()
	}
	return err
}
