// Package remote is a member that a worker reaches. An [Operation] is the coordinator's end, and gives each target's
// [member.Share]. An [Agent] is the worker's, and takes each step on a share that it dials. It renders, decrypts and holds
// the locks, and answers only with what may be shown.
//
// A worker keeps a session's locks for as long as its connection lasts, so a coordinator that dies frees them as it does on a
// cluster that it dials. If the worker dies, the coordinator waits a while for the next, and locks again.
//
// What must reach a worker that is away is left at the hub as an order: a verdict that it owes, or the tasks of a commit that
// went on without it. The worker carries either out with package rollout, and a stand-in for the home.
//
// It may import member, rollout, and what they may.
package remote

import (
	"encoding/json"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/release"
)

// Protocol is the version of the steps and orders. A worker announces it, and one with a lower version is refused in the plan.
const Protocol = 1

// Settings are the options that a coordinator may give a worker.
type Settings struct {
	Actor string `json:"actor,omitempty"`

	Adopt, Atomic, Detach, PruneFirst, CreateNamespace, AllowEmpty, NoHooks bool `json:",omitempty"`
	OnlyInstall, OnlyUpgrade, KeepHistory, OverrideFreeze                   bool `json:",omitempty"`

	NamespaceMetadata                         string            `json:",omitempty"`
	Requires                                  []release.OwnedBy `json:",omitempty"`
	Timeout, Grace, Settle, LockTTL, Patience time.Duration     `json:",omitempty"`
	History, Concurrency                      int               `json:",omitempty"`

	TakingOver               bool   `json:",omitempty"`
	HelmStorage, HelmManager string `json:",omitempty"`
	// Progress asks to be told of it.
	Progress bool `json:",omitempty"`
}

// SettingsOf leaves out what cannot be sent.
func SettingsOf(o kube.Options) Settings {
	return Settings{Actor: o.Actor, Adopt: o.Adopt, Atomic: o.Atomic, Detach: o.Detach, PruneFirst: o.PruneFirst,
		CreateNamespace: o.CreateNamespace, AllowEmpty: o.AllowEmpty, NoHooks: o.NoHooks, OnlyInstall: o.OnlyInstall,
		OnlyUpgrade: o.OnlyUpgrade, KeepHistory: o.KeepHistory, OverrideFreeze: o.OverrideFreeze, NamespaceMetadata: o.NamespaceMetadata,
		Requires: o.Requires, Timeout: o.Timeout, Grace: o.Grace, Settle: o.Settle, LockTTL: o.LockTTL, Patience: o.Patience,
		History: o.History, Concurrency: o.Concurrency, Progress: o.Progress != nil,
		TakingOver: o.TakingOver, HelmStorage: o.HelmStorage, HelmManager: o.HelmManager}
}

// Options holds the settings to the limits of the command line.
func (s Settings) Options() kube.Options {
	const maxLockTTL, maxConcurrency = time.Hour, 256
	if s.LockTTL != 0 {
		s.LockTTL = min(max(s.LockTTL, time.Second), maxLockTTL)
	}
	return kube.Options{Actor: s.Actor, Adopt: s.Adopt, Atomic: s.Atomic, Detach: s.Detach, PruneFirst: s.PruneFirst,
		CreateNamespace: s.CreateNamespace, AllowEmpty: s.AllowEmpty, NoHooks: s.NoHooks, OnlyInstall: s.OnlyInstall,
		OnlyUpgrade: s.OnlyUpgrade, KeepHistory: s.KeepHistory, OverrideFreeze: s.OverrideFreeze, NamespaceMetadata: s.NamespaceMetadata,
		Requires: s.Requires, Timeout: max(s.Timeout, 0), Grace: max(s.Grace, 0), Settle: s.Settle, LockTTL: s.LockTTL,
		TakingOver: s.TakingOver, HelmStorage: s.HelmStorage, HelmManager: s.HelmManager,
		Patience: max(s.Patience, 0), History: min(max(s.History, 0), kube.MaxHistory), Concurrency: min(max(s.Concurrency, 0), maxConcurrency)}
}

// scope is a [member.Scope] as it is sent.
type scope struct {
	Cluster  string          `json:"cluster"`
	Name     release.OwnedBy `json:"name"`
	Stack    bool            `json:"stack,omitempty"`
	Settings Settings        `json:"settings"`
}

func (s scope) subject() string { return member.Scope{Name: s.Name, Stack: s.Stack}.Subject() }

// definition is a [member.Definition] as it is sent.
type definition struct {
	Name     string          `json:"name"`
	Owner    release.OwnedBy `json:"owner"`
	Settings Settings        `json:"settings"`
	Outside  bool            `json:"outside,omitempty"`
	Joined   int             `json:"joined,omitempty"`
}

// opened answers the first call of a connection.
type opened struct {
	ID     string `json:"id,omitempty"`
	Ledger stored `json:"ledger"`
	// Reports are the worker's latest. The connection may have waited for their orders, after the session had begun.
	Reports []json.RawMessage `json:"reports,omitempty"`
}

// stored is a ledger with its version, and how it is damaged. The ledger is left out for a caller who has that version.
type stored struct {
	Version string           `json:"version,omitempty"`
	Ledger  *releases.Ledger `json:"ledger,omitempty"`
	Damage  *rpc.Error       `json:"damage,omitempty"`
	// Checks are the ledger's, for a caller who may plan.
	Checks releases.KeptChecks `json:"checks,omitempty"`
}

// setUp adds all the members and has them look, gives each its task, or does both.
type setUp struct {
	KnownAs string        `json:"knownAs,omitempty"`
	Members []definition  `json:"members,omitempty"`
	Tasks   []member.Task `json:"tasks,omitempty"`
}

// A view is what the methods of a member say that send no request. Its pointers are nil for what has been sent before.
type view struct {
	State      *releases.State     `json:"state,omitempty"`
	Record     *member.Record      `json:"record,omitempty"`
	Planned    *planned            `json:"planned,omitempty"`
	Unverified []kube.ObjectStatus `json:"unverified,omitempty"`
	// Failure is that of a first look.
	Failure *rpc.Error `json:"failure,omitempty"`
}

type planned struct {
	Plan  *kube.Plan `json:"plan"`
	Facts kube.Facts `json:"facts"`
	// Description is the task's, without the member's secrets.
	Description string `json:"description,omitempty"`
}

// home stands for a stack's home, among the indexes of its members.
const home = -1

// A step is a call on one member.
type step[In, Out any] = rpc.Call[request[In], answer[Out]]

type request[In any] struct {
	Member int `json:"member"`
	In     In  `json:"in,omitzero"`
}

type answer[Out any] struct {
	Out  Out   `json:"out,omitzero"`
	View *view `json:"view,omitempty"`
}

type (
	none = struct{}

	status struct {
		Status   *kube.Status
		Restored *release.Release
	}
	runQuery struct {
		Revision int
		Certain  bool
	}
	expectation struct {
		Expectation health.Expectation
		Timeout     time.Duration
	}
	reconciled struct {
		Claims []kube.Claim `json:",omitempty"`
		Views  []*view
	}
)

// progress is a notice of one member's. It has one of the three.
type progress struct {
	Member  int            `json:"member"`
	Event   *release.Event `json:"event,omitempty"`
	Waiting *int           `json:"waiting,omitempty"`
	Text    string         `json:"text,omitempty"`
}

var (
	callOpen      = rpc.Call[scope, opened]{Name: "open", Access: releases.AccessRead}
	callSetUp     = rpc.Call[setUp, []*view]{Name: "setUp", Access: releases.AccessRead}
	callLoad      = rpc.Call[string, stored]{Name: "load", Access: releases.AccessRead}
	callSwap      = rpc.Call[stored, string]{Name: "swap", Access: releases.AccessApprove}
	callReconcile = rpc.Call[none, reconciled]{Name: "reconcile", Access: releases.AccessPlan}

	stepLook      = step[none, none]{Name: "look", Access: releases.AccessRead}
	stepRunning   = step[bool, bool]{Name: "running", Access: releases.AccessRead}
	stepStatus    = step[none, status]{Name: "status", Access: releases.AccessRead}
	stepRunOf     = step[runQuery, kube.RunState]{Name: "runOf", Access: releases.AccessRead}
	stepDrift     = step[none, *planner.Drift]{Name: "drift", Access: releases.AccessRead}
	stepRevisions = step[none, []release.Release]{Name: "revisions", Access: releases.AccessRead}
	stepDiff      = step[[2]int, *kube.RevisionDiff]{Name: "diff", Access: releases.AccessRead}

	stepPlan = step[none, releases.Proposal]{Name: "plan", Access: releases.AccessPlan}
	stepSave = step[none, *kube.SavedPlan]{Name: "save", Access: releases.AccessPlan}

	stepLock   = step[none, none]{Name: "lock", Access: releases.AccessChange}
	stepUnlock = step[bool, none]{Name: "unlock", Access: releases.AccessChange}
	stepEnlist = step[release.FleetChange, none]{Name: "enlist", Access: releases.AccessChange}
	stepStage  = step[none, none]{Name: "stage", Access: releases.AccessChange}
	stepCheck  = step[none, none]{Name: "check", Access: releases.AccessChange}
	stepSettle = step[releases.Verdict, none]{Name: "settle", Access: releases.AccessChange}
	// Either of these could confirm a guess at a secret.
	stepExpect = step[expectation, none]{Name: "expect", Access: releases.AccessChange}
	stepHide   = step[string, none]{Name: "hide", Access: releases.AccessChange}
)
