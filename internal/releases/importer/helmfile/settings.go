package helmfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
)

const maxHistory = 200

var (
	// quietKeys are read elsewhere, have been applied by helmfile, only shape its output, or ask for what a stack always does.
	quietKeys = strings.Fields(`name namespace kubeContext chart chartPath directory version needs installed condition labels description
		values secrets set setString valuesPathPrefix missingFileHandler missingFileHandlerConfig jsonPatches strategicMergePatches
		transformers verify keyring devel skipCRDs skipSchemaValidation apiVersions kubeVersion insecureSkipTLSVerify plainHttp skipDeps
		inherit valuesTemplate setTemplate verifyTemplate waitTemplate installedTemplate conditionTemplate forceGoGetter skipRefresh
		createNamespace wait waitForJobs waitRetries atomic rollbackOnFailure cleanupOnFail serverSide deleteWait postRendererArgs
		diffArgs suppressDiff suppressOutputLineRegex disableValidation disableValidationOnInstall disableOpenAPIValidation
		disableAutoDetectedKubeVersionForDiff trackLogs trackFailedLogs kubedogQPS kubedogBurst`)
	// leftKeys change how a release is applied, and not its objects.
	leftKeys = strings.Fields(`force forceConflicts recreatePods updateStrategy cascade deleteTimeout syncReleaseLabels unitTests
		trackMode trackTimeout trackKinds skipKinds trackResources trackFailOnError helmStuckGrace`)
	refusedKeys = map[string]string{
		"postRenderer": "a stack runs no post-renderer; say what it does with strategicMergePatches, jsonPatches or transformers",
		"dependencies": "a stack adds no dependencies to a chart; make each a release, or list them in a chart of your own",
		"enableDNS":    "a stack's charts resolve no names, as enableDNS lets them; put the addresses in values",
		"env":          "env sets values from variables, which may be secrets; use set for those that are not, and secrets for the rest",
	}
	// argKeys has the flags of Helm's that say what a key does.
	argKeys = map[string]string{"--skip-crds": "skipCRDs", "--devel": "devel", "--skip-schema-validation": "skipSchemaValidation"}
	// harmlessArg matches Helm's flags that leave the objects as they are.
	harmlessArg = regexp.MustCompile(`^--?(wait\S*|atomic|debug|timeout|force\S*|create-namespace|cleanup-on-fail|history-max|install|` +
		`include-crds|reset-values|rollback-on-failure|server-side|burst-limit|qps|disable-(openapi-)?validation|hide-notes|description|` +
		`three-way-merge|take-ownership|dry-run|insecure-skip-tls-verify|kube-insecure-skip-tls-verify|render-subchart-notes|skip-tests)$`)
)

// settings carries over how a release is applied, and accounts for every key that it has.
func (x *entry) settings() {
	if x.fields["createNamespace"] == false {
		x.Options["createNamespace"] = false
	}
	if x.fields["wait"] == false {
		x.leave("wait: false is not kept, since a stack waits until each release is healthy")
	}
	for _, key := range x.set() {
		number, _ := x.fields[key].(json.Number)
		n, _ := number.Int64()
		switch {
		case key == "timeout" && n > 0 && n%60 == 0:
			x.Options[key] = fmt.Sprint(n/60, "m")
		case key == "timeout" && n > 0:
			x.Options[key] = fmt.Sprint(n, "s")
		case key == "historyMax" && n > 0 && n <= maxHistory:
			x.Options[key] = n
		case key == "takeOwnership", key == "adopt":
			x.Options["adopt"] = true
		case key == "hooks":
			x.env.leaveHooks(x.From, x.each(key))
		case key == "args", key == "syncArgs", key == "templateArgs":
			x.args(key)
		case key == "reuseValues":
			x.leave("reuseValues is not kept: values come from the file alone, so look for others in the plan")
		case key == "forceNamespace":
			if x.text(key) != x.Namespace {
				x.refuse("forceNamespace differs from its namespace, which objects without one get in a stack; make them the same")
			}
		case key == "timeout", key == "historyMax", slices.Contains(leftKeys, key):
			x.leave("%s has no counterpart", key)
		case refusedKeys[key] != "":
			x.refuse("%s", refusedKeys[key])
		case !slices.Contains(quietKeys, key):
			x.refuse("%s is not known to this version of Lockstep; remove it", key)
		}
	}
}

func (x *entry) args(key string) {
	at := x.env.r.scan.read(x.state.path).place(key)
	for _, arg := range x.list(key) {
		for word := range strings.FieldsSeq(fmt.Sprint(arg)) {
			switch flag, value, _ := strings.Cut(word, "="); {
			case !strings.HasPrefix(flag, "-"):
			case argKeys[flag] != "":
				x.fields[argKeys[flag]] = value != "false"
			case flag == "--no-hooks":
				x.Options["noHooks"] = value != "false"
			case harmlessArg.MatchString(flag):
				x.env.Leave(at, "%s in helmDefaults.%s is not kept", flag, key)
			default:
				x.env.Refuse(at, "%s in helmDefaults.%s may change what is deployed; say it with the keys of a release", flag, key)
			}
		}
	}
}

func (e *environment) leaveHooks(at importer.Origin, hooks []fields) {
	for _, hook := range hooks {
		if slices.Contains(hook.list("events"), any("prepare")) {
			e.Leave(at, "a stack runs no prepare hook; commit the files that it writes, or run it first")
		} else {
			e.Leave(at, "a stack runs none of helmfile's hooks; make what one applies a release, and what it tests a wave's check")
		}
	}
}
