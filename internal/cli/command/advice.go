package command

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// Reach has the flags without which another command would reach other clusters, or none.
type Reach struct {
	// Clusters names a context or a fleet. Access has the kubeconfig and the impersonation.
	Clusters, Access string
	// Stack says that Clusters names a stack, whose commands take no release and no namespace.
	Stack bool
}

// ReleaseCommand gives a command for a release.
func (f Reach) ReleaseCommand(verb, namespace, name string, args ...string) string {
	if f.Stack {
		return strings.Join(append([]string{"lockstep", verb}, args...), " ") + f.suffix()
	}
	return strings.Join(slices.Concat([]string{"lockstep", verb, name}, args, []string{"-n", namespace}), " ") + f.suffix()
}

func (f Reach) suffix() (text string) {
	for _, flags := range []string{f.Clusters, f.Access} {
		if flags != "" {
			text += " " + flags
		}
	}
	return text
}

// Wording words each remedy as a flag, or as a command to paste.
func (f Reach) Wording() remedy.Wording {
	return func(r remedy.Remedy) string {
		reach := f
		if r.Action == remedy.RecoverFleet || r.Action == remedy.RecoverStack {
			reach.Clusters = r.Detail
		}
		phrase := phrases[r.Action]
		if f.Stack {
			phrase = cmp.Or(stackPhrases[r.Action], phrase)
		}
		if strings.HasPrefix(f.Clusters, "--target") {
			phrase = cmp.Or(targetPhrases[r.Action], phrase)
		}
		before, after, isCommand := strings.Cut(phrase, "{flags}")
		if isCommand {
			return r.Fill(before) + reach.suffix() + after
		}
		return r.Fill(before)
	}
}

// MemberWording is a stack's for one of its members, which own reaches. Only the stack's commands apply and recover it.
func (f Reach) MemberWording(own Reach) remedy.Wording {
	ofStack, ofMember := f.Wording(), own.Wording()
	return func(r remedy.Remedy) string {
		if stackPhrases[r.Action] == "" || r.Action == remedy.History {
			return ofMember(r)
		}
		return ofStack(r)
	}
}

// ForCommits words the remedies of a follower's change, which takes no flags.
func ForCommits(w remedy.Wording) remedy.Wording {
	return func(r remedy.Remedy) string { return cmp.Or(r.Fill(commitPhrases[r.Action]), w(r)) }
}

var commitPhrases = map[remedy.Action]string{
	remedy.Adopt:      "give the release `adopt: true` to take it over",
	remedy.SkipHooks:  "give the release `noHooks: true`",
	remedy.Tolerate:   "`tolerate: {detail}`",
	remedy.ApplyFirst: "first commit the operator and its resource alone",
	remedy.Unfreeze:   "`lockstep unfreeze` lifts that",
}

// targetPhrases replace advice that needs a cluster's credentials.
var targetPhrases = map[remedy.Action]string{
	remedy.Reveal:      "give the real value",
	remedy.RevealValue: "give the real value",
	remedy.ReadCluster: "use `lockstep plan`",
	remedy.SetPlanKey:  "set the worker's LOCKSTEP_PLAN_KEY",
	remedy.PlanKey:     "the worker's LOCKSTEP_PLAN_KEY or its file",
}

// stackPhrases have a stack's commands, and the keys of its file where a release has flags.
var stackPhrases = map[remedy.Action]string{
	remedy.Adopt:              "give the release `adopt: true`, or pass --adopt, to take it over",
	remedy.AllowEmpty:         "give the release `allowEmpty: true`",
	remedy.CreateNamespace:    "give the release `createNamespace: true`",
	remedy.SkipCRDs:           "give the release `skipCRDs: true`",
	remedy.SkipSchema:         "give the release `skipSchemaValidation: true`",
	remedy.UpdateDependencies: "give the release `dependencyUpdate: true`",
	remedy.AllowPlainHTTP:     "give the release `plainHTTP: true`",
	remedy.GiveAuthority:      "give its authority as `caFile`",
	remedy.GiveKubeVersion:    "give the release a `kubeVersion`",
	remedy.GiveSameFleet:      "pass the same --stack",
	remedy.GiveFleetFile:      "pass a --stack",

	remedy.History: "`lockstep history{flags}`",
	remedy.Recover: "run `lockstep recover{flags}`",
	remedy.Reapply: "`lockstep apply{flags}`",
	remedy.Mend:    "`lockstep apply{flags}`",

	remedy.PruneFirst:        "`pruneFirst`",
	remedy.ChartVersion:      "`version`",
	remedy.KubeVersion:       "`kubeVersion`",
	remedy.Repository:        "`repo`",
	remedy.Credentials:       "`username` and `password`",
	remedy.ClientCertificate: "`certFile` and `keyFile`",
	remedy.AuthorityFile:     "`caFile`",
}

var phrases = map[remedy.Action]string{
	remedy.Adopt:                "pass --adopt to take it over",
	remedy.AllowEmpty:           "pass --allow-empty",
	remedy.CreateNamespace:      "pass --create-namespace",
	remedy.Install:              "pass --install",
	remedy.Upgrade:              "use `lockstep upgrade` or `lockstep apply`",
	remedy.SkipHooks:            "pass --no-hooks",
	remedy.SkipCRDs:             "apply the chart with --skip-crds",
	remedy.SkipSchema:           "add --skip-schema-validation",
	remedy.DropValues:           "--reset-values",
	remedy.ResetValues:          "use --reset-values",
	remedy.ReplaceValues:        "give them all again, and pass --reset-values",
	remedy.ResetThenReuseValues: "use --reset-then-reuse-values",
	remedy.UpdateDependencies:   "add --dependency-update",
	remedy.AllowPlainHTTP:       "add --plain-http",
	remedy.GiveReason:           "give one with --reason",
	remedy.GiveAuthority:        "give its authority with --ca-file",
	remedy.GiveKubeVersion:      "give --kube-version",
	remedy.GiveSameFleet:        "pass the same --fleet, --context or --target flags",
	remedy.GiveFleetFile:        "pass a --fleet",
	remedy.GiveWave:             "pass --wave {detail}",
	remedy.Tolerate:             "--tolerate {detail}",
	remedy.GiveOneCluster:       "give one --context or --target",
	remedy.GiveAllClusters:      "start `lockstep ui` with all its clusters",
	remedy.KeepOwnValues:        "pass --reset-then-reuse-values",
	remedy.AllowDeletion:        "tick its box",
	remedy.AwaitHealth:          "run it without --detach",
	remedy.AllowChanges:         "pass --allow-changes",
	remedy.AllowSuspension:      "pass --yes",
	remedy.GiveControllers:      "name its cluster with --controller-context or --controller-target",
	remedy.IgnoreControllers:    "pass --ignore-missing-controllers",
	remedy.EjectStack:           "go back with `lockstep eject{flags}` and the same --only",
	remedy.AlsoSelect:           "add --only {detail}",
	remedy.ApplyFirst:           "first apply the operator and its resource with --only",
	remedy.ReadCluster:          "pass --validate",
	remedy.HideSecrets:          "pass --hide-secrets",
	remedy.DialCluster:          "to see them, use --context where the cluster's credentials are",
	remedy.LetHomeDecide:        "recover without --decide",

	remedy.Lock:          "run `lockstep lock`",
	remedy.UpdateLock:    "run `lockstep lock --update NAME`",
	remedy.List:          "`lockstep list -A{flags}`",
	remedy.History:       "`lockstep history {release} -n {namespace}{flags}`",
	remedy.Drift:         "`lockstep drift`",
	remedy.Recover:       "run `lockstep recover {release} -n {namespace}{flags}`",
	remedy.RecoverFleet:  "Run `lockstep recover {release} -n {namespace}{flags}`",
	remedy.RecoverStack:  "Run `lockstep recover{flags}`",
	remedy.StackHistory:  "`lockstep history{flags}`",
	remedy.Reapply:       "`lockstep apply {release} SOURCE -n {namespace}{flags}`",
	remedy.Mend:          "`lockstep apply {release} SOURCE -n {namespace}{flags}`, with its source and values,",
	remedy.RollBack:      "`lockstep rollback {release} {detail} -n {namespace}{flags}`",
	remedy.Migrate:       "`lockstep migrate {release} -n {namespace}{flags}`",
	remedy.Unfreeze:      "lift that with `lockstep unfreeze{flags}`, or pass --override-freeze",
	remedy.RolloutStatus: "`lockstep rollout status {detail}`",
	remedy.Reveal:        "give the real value, which `lockstep get` prints with --show-secrets",
	remedy.RevealValue:   "give the real value, which `lockstep get values` prints with --show-secrets",
	remedy.ReuseValues:   "pass --reuse-values",
	remedy.SetPlanKey:    "set LOCKSTEP_PLAN_KEY",

	remedy.LockTTL:           "its --lock-ttl",
	remedy.PruneFirst:        "--prune-first",
	remedy.NoKeptHistory:     "without --keep-history",
	remedy.SavedPlan:         "a plan that `lockstep plan --out` wrote",
	remedy.PlanKey:           "LOCKSTEP_PLAN_KEY or its file",
	remedy.Planning:          "`plan`",
	remedy.ApplyingPlan:      "`apply --plan`",
	remedy.ChartVersion:      "--version",
	remedy.KubeVersion:       "--kube-version",
	remedy.Repository:        "--repo",
	remedy.Credentials:       "--username and --password",
	remedy.ClientCertificate: "--cert-file and --key-file",
	remedy.AuthorityFile:     "--ca-file",
}
