package remote

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
)

// probing is a check that sends a request, from a coordinator that has it from a ledger.
type probing struct {
	Check probe.WaveCheck `json:"check"`
	Vars  probe.Vars      `json:"vars"`
}

// Both answer with the entry that the worker has not allowed, if any.
var (
	stepAdmit = step[probing, string]{Name: "admitProbe", Access: releases.AccessPlan}
	stepProbe = step[probing, string]{Name: "probe", Access: releases.AccessChange}
)

// Probe has the worker run a check, or with dryRun only say whether it would.
func (m *proxy) Probe(ctx context.Context, check probe.WaveCheck, vars probe.Vars, dryRun bool) error {
	s := stepProbe
	if dryRun {
		s = stepAdmit
	}
	lacks, err := ask(ctx, m, s, probing{check, vars})
	if lacks != "" {
		return &probe.NotAllowedError{Entry: lacks}
	}
	return err
}

func (s *session) handleProbes() {
	for st, dryRun := range map[step[probing, string]]bool{stepAdmit: true, stepProbe: false} {
		onMember(s, st, atOnce, func(ctx context.Context, _ *served, p probing) (string, error) { return s.probe(ctx, p, dryRun) }, nil)
	}
}

func (s *session) probe(ctx context.Context, p probing, dryRun bool) (lacks string, _ error) {
	if p.Check.Command != nil {
		return "", errors.New("a worker runs no command for a release")
	}
	run, err := s.agent.Allowed.Bind(p.Check, p.Vars, nil)
	if lacking, ok := errors.AsType[*probe.NotAllowedError](err); ok {
		return lacking.Entry, err
	} else if err != nil || dryRun {
		return "", err
	}
	return "", member.Hide(ctx, s.local.members, run(ctx))
}
