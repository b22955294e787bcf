package releases

import "testing"

func TestWaiveGates(t *testing.T) {
	part := func(cluster, wanted string, edits ...func(*Part)) Part {
		p := Part{Name: "a@" + cluster, Cluster: cluster, Release: "shop/a", Wave: "prod", Wanted: wanted}
		for _, edit := range edits {
			edit(&p)
		}
		return p
	}
	quiet, away, early := func(p *Part) { p.Quiet = true }, func(p *Part) { p.LeftOut = "offline" }, func(p *Part) { p.Wave = "canary" }
	old, canary := part("old", "1", quiet), part("old", "1", quiet, early)
	for name, c := range map[string]struct {
		before, now []Part
		// approved is the commit for which the last revision was.
		approved string
		waived   bool
	}{
		"a new target, at an approved commit":    {[]Part{old}, []Part{old, part("new", "2")}, "c", true},
		"the same, after another commit":         {[]Part{old}, []Part{old, part("new", "2")}, "b", false},
		"a new target like one of its wave":      {[]Part{old}, []Part{old, part("new", "1")}, "", true},
		"one like a cluster of an earlier wave":  {[]Part{canary}, []Part{canary, part("new", "1")}, "", false},
		"the same, relabelled into the wave":     {[]Part{canary}, []Part{old, part("new", "1")}, "", false},
		"a new target that is away":              {[]Part{old}, []Part{old, part("new", "2", away)}, "", false},
		"a failed catch-up":                      {[]Part{old, part("late", "2", away)}, []Part{old, part("late", "2")}, "", true},
		"the same, with other values":            {[]Part{old, part("late", "2", away)}, []Part{old, part("late", "3")}, "", false},
		"a new target, and another that changes": {[]Part{old}, []Part{part("old", "2"), part("new", "2")}, "c", false},
		"a new context":                          {[]Part{old}, []Part{old, part("new", "")}, "c", false},
	} {
		current := &Revision{Parts: c.before}
		current.Commit.ID = c.approved
		if c.approved != "" {
			current.Approvals = []Approval{{Wave: "prod"}}
		}
		draft := &Revision{Parts: c.now, Rollout: &Rollout{Waves: []Wave{{Name: "canary"}, {Name: "prod", Approval: true}}}}
		draft.Commit.ID = "c"
		draft.WaiveGates(current)
		if draft.Rollout.Waves[1].Approval == c.waived || len(draft.Approvals) > 0 != (c.waived && c.approved == "c") {
			t.Errorf("%s: got %+v with %v, want waived: %v", name, draft.Rollout.Waves[1], draft.Approvals, c.waived)
		}
	}
}
