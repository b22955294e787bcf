package remedy

// Action is a kind of remedy. Its value is its plain phrase, which [Remedy.Fill] completes.
type Action string

// What to allow, or to leave out, in the next try.
const (
	Adopt                Action = "allow adoption to take it over"
	AllowEmpty           Action = "allow an empty source"
	CreateNamespace      Action = "ask to have it created"
	Install              Action = "allow an install"
	Upgrade              Action = "upgrade it instead"
	SkipHooks            Action = "turn hooks off"
	SkipCRDs             Action = "have the chart's CRDs skipped"
	SkipSchema           Action = "turn off schema validation"
	DropValues           Action = "a reset of the values"
	ResetValues          Action = "have the values reset"
	ReplaceValues        Action = "give them all again, and have the earlier ones reset"
	ResetThenReuseValues Action = "reuse only the values that were given"
	UpdateDependencies   Action = "have its dependencies updated"
	AllowPlainHTTP       Action = "allow plain HTTP"
	GiveReason           Action = "say why the cluster is frozen"
	GiveAuthority        Action = "give its authority's certificate"
	GiveKubeVersion      Action = "name a Kubernetes version"
	Lock                 Action = "update the lock file"
	UpdateLock           Action = "renew the release's pins"
	GiveSameFleet        Action = "apply it to the same clusters"
	GiveFleetFile        Action = "give a fleet file"
	GiveWave             Action = "name the wave {detail}"
	Tolerate             Action = "a tolerance of {detail}"
	GiveOneCluster       Action = "name only that cluster"
	GiveAllClusters      Action = "name all its clusters"
	KeepOwnValues        Action = "have the values that were given before reused"
	AllowDeletion        Action = "agree to the deletion"
	AwaitHealth          Action = "let it wait for health"
	AlsoSelect           Action = "select release {detail} too"
	ApplyFirst           Action = "first apply just the operator and its resource"
	ReadCluster          Action = "render against the cluster"
	AllowChanges         Action = "allow the changes"
	AllowSuspension      Action = "agree to the suspension"
	GiveControllers      Action = "name the cluster that it is on"
	IgnoreControllers    Action = "have missing controllers ignored"
	EjectStack           Action = "eject the releases from the stack"
	LetHomeDecide        Action = "recover without forcing a decision"
	DialCluster          Action = "to see them, reach the cluster with its own credentials"
)

// What to do or to look at instead.
const (
	List          Action = "the list of all releases"
	History       Action = "the history of release {release}"
	Drift         Action = "a check for drift"
	Recover       Action = "recover release {release}"
	RecoverFleet  Action = "Recover release {release} on its whole fleet"
	RecoverStack  Action = "Recover the whole stack"
	StackHistory  Action = "the stack's history"
	Reapply       Action = "the next apply of release {release}"
	Mend          Action = "an apply of release {release}, with its source and values,"
	RollBack      Action = "a rollback to revision {detail}"
	Migrate       Action = "a migration of {release}"
	Unfreeze      Action = "lift the freeze, or override it"
	RolloutStatus Action = "the status of rollout {detail}"
	Reveal        Action = "give the real value, which the release's record holds"
	RevealValue   Action = "give the real value, which the recorded values hold"
	ReuseValues   Action = "have the earlier values reused"
	SetPlanKey    Action = "set the user's plan key"
)

// The settings and steps that a message blames.
const (
	LockTTL           Action = "the lifetime of its lock"
	PruneFirst        Action = "pruning first"
	NoKeptHistory     Action = "that kept no history"
	SavedPlan         Action = "a saved plan"
	PlanKey           Action = "the user's plan key"
	Planning          Action = "the maker of the plan"
	ApplyingPlan      Action = "applying the plan"
	ChartVersion      Action = "the requested version"
	KubeVersion       Action = "the given Kubernetes version"
	Repository        Action = "a repository's address"
	Credentials       Action = "the user name and password"
	ClientCertificate Action = "the client's certificate and key"
	AuthorityFile     Action = "the authority's file"
)
