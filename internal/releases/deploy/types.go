package deploy

import (
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/helmstore"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
)

// What callers say of one member, and are told of it.
type (
	Options  = kube.Options
	Progress = kube.Progress
	Input    = record.Input
	Object   = manifest.Object
	Verdict  = releases.Verdict
	Followed = member.Followed
	Part     = member.Part

	ReleasePlan   = kube.Plan
	ReleaseStatus = kube.Status
	ReleaseDrift  = planner.Drift
	ReleaseDiff   = kube.RevisionDiff
	RunState      = kube.RunState

	ObjectChange = kube.Change
	ObjectStatus = kube.ObjectStatus
	ObjectDrift  = planner.ObjectDrift
	ObjectDiff   = kube.ObjectDiff
	Comparison   = planner.Comparison

	Health      = health.Report
	HealthState = health.State
	TestResult  = kube.TestResult
	HelmRelease = helmstore.Name
	Tests       = whole.Tests
	Stored      = whole.Stored
)

// Defaults and limits of [Options].
const (
	DefaultTimeout     = kube.DefaultTimeout
	DefaultSettle      = kube.DefaultSettle
	DefaultGrace       = kube.DefaultGrace
	DefaultLockTTL     = kube.DefaultLockTTL
	DefaultHistory     = kube.DefaultHistory
	DefaultConcurrency = kube.DefaultConcurrency
	MaxHistory         = kube.MaxHistory
	NoSettling         = kube.NoSettling
)

// The states of a run.
const (
	RunRunning     = kube.RunRunning
	RunInterrupted = kube.RunInterrupted
	RunWaiting     = kube.RunWaiting
	RunUnknown     = kube.RunUnknown
)

// The states of an object's health.
const (
	Healthy     = health.Healthy
	Unverified  = health.Unverified
	Progressing = health.Progressing
	Stuck       = health.Stuck
	Failed      = health.Failed
)
