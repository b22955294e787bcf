package fleet_test

import (
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/fleet"
	"github.com/lockstep-fleet/lockstep/internal/window"
)

func TestRolloutNext(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	open, closed := window.Schedule{{From: "12:00", To: "13:00"}}, window.Schedule{{From: "11:00", To: "12:00"}}
	for _, test := range []struct {
		rollout fleet.Rollout
		second  fleet.Wave
		kind    fleet.StepKind
		text    string
	}{
		{fleet.Rollout{}, fleet.Wave{Approval: true, Window: closed}, fleet.StepWave, "is at wave canary"},
		{fleet.Rollout{Passed: 1}, fleet.Wave{Approval: true, Window: closed}, fleet.StepApproval, "waits for the approval of wave prod"},
		{fleet.Rollout{Passed: 1}, fleet.Wave{Approval: true, ApprovedBy: "ann", Window: open}, fleet.StepWave, "is at wave prod"},
		{fleet.Rollout{Passed: 1}, fleet.Wave{Window: closed}, fleet.StepWindow,
			"waits for the window of wave prod (daily 11:00-12:00 UTC), which opens at 2030-01-02 11:00:00 UTC"},
		{fleet.Rollout{Passed: 2}, fleet.Wave{Window: closed}, fleet.StepCommit, "is ready to commit"},
		{fleet.Rollout{Passed: 2, PausedBy: "ann"}, fleet.Wave{}, fleet.StepPaused, "is paused by ann"},
		{fleet.Rollout{PausedBy: "ann", Halted: "broken"}, fleet.Wave{}, fleet.StepHalted, "is halted at a failure"},
		{fleet.Rollout{PausedBy: "ann", Halted: "broken", Yield: true}, fleet.Wave{}, fleet.StepHotfix, "is paused for a hotfix by ann"},
	} {
		test.second.Name = "prod"
		test.rollout.Waves = []fleet.Wave{canary, test.second}
		step := test.rollout.Next(noon)
		if step.Kind != test.kind || step.Text != test.text {
			t.Errorf("got %s, %q; want %s, %q", step.Kind, step.Text, test.kind, test.text)
		}
		if runs := test.kind == fleet.StepWave || test.kind == fleet.StepCommit; step.Waits() == runs {
			t.Errorf("a rollout that %s: Waits() = %t", test.text, step.Waits())
		}
	}
}
