package releases_test

import (
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/window"
)

func TestRolloutNext(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	open, closed := window.Schedule{{From: "12:00", To: "13:00"}}, window.Schedule{{From: "11:00", To: "12:00"}}
	for _, test := range []struct {
		rollout releases.Rollout
		second  releases.Wave
		kind    releases.StepKind
		text    string
	}{
		{releases.Rollout{}, releases.Wave{Approval: true, Window: closed}, releases.StepWave, "is at wave canary"},
		{releases.Rollout{Passed: 1}, releases.Wave{Approval: true, Window: closed}, releases.StepApproval,
			"waits for the approval of wave prod"},
		{releases.Rollout{Passed: 1}, releases.Wave{Approval: true, ApprovedBy: "ann", Window: open}, releases.StepWave, "is at wave prod"},
		{releases.Rollout{Passed: 1}, releases.Wave{Window: closed}, releases.StepWindow,
			"waits for the window of wave prod (daily 11:00-12:00 UTC), which opens at 2030-01-02 11:00:00 UTC"},
		{releases.Rollout{Passed: 2}, releases.Wave{Window: closed}, releases.StepCommit, "is ready to commit"},
		{releases.Rollout{Passed: 2, PausedBy: "ann"}, releases.Wave{}, releases.StepPaused, "is paused by ann"},
		{releases.Rollout{PausedBy: "ann", Halted: "broken"}, releases.Wave{}, releases.StepHalted, "is halted at a failure"},
		{releases.Rollout{Halted: "frozen", Frozen: true}, releases.Wave{}, releases.StepHalted,
			"is halted, and waits for the freeze to be lifted and then for a resume"},
		{releases.Rollout{PausedBy: "ann", Halted: "broken", Yield: true}, releases.Wave{}, releases.StepHotfix,
			"is paused for a hotfix by ann"},
	} {
		test.second.Name = "prod"
		test.rollout.Waves = []releases.Wave{{Name: "canary"}, test.second}
		step := test.rollout.Next(noon)
		if step.Kind != test.kind || step.Text != test.text {
			t.Errorf("got %s, %q; want %s, %q", step.Kind, step.Text, test.kind, test.text)
		}
		if runs := test.kind == releases.StepWave || test.kind == releases.StepCommit; step.Waits() == runs {
			t.Errorf("a rollout that %s: Waits() = %t", test.text, step.Waits())
		}
	}
}
