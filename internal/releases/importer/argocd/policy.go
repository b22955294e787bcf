package argocd

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
)

// usualOptions are the sync options that ask for what a stack does anyway.
var usualOptions = []string{
	"CreateNamespace=true", "ServerSideApply=true", "ApplyOutOfSyncOnly=true", "PruneLast=true", "PruneLast=false", "Prune=true",
	"RespectIgnoreDifferences=true", "SkipDryRunOnMissingResource=true", "FailOnSharedResource=true", "Validate=true",
	"Replace=false", "Force=false", "Delete=true",
}

// convertPolicy carries over how an Application is synced to each of its releases.
func (n *node) convertPolicy() {
	policy, options := n.app.SyncPolicy, importer.Options{"drift": "report"}
	if a := policy.Automated; a != nil && (a.Enabled == nil || *a.Enabled) {
		n.leave(`a stack syncs by itself only while "lockstep follow" runs; "lockstep bootstrap" installs that`)
		if a.SelfHeal {
			delete(options, "drift")
		}
		if a.AllowEmpty {
			options["allowEmpty"] = true
		}
	}
	if policy.Retry != nil {
		n.leave("syncPolicy.retry is left out: a change that fails is reverted, and not tried again")
	}
	forAll := map[string]any{}
	for _, option := range policy.SyncOptions {
		switch option {
		case "CreateNamespace=false":
			options["createNamespace"] = false
		case "Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm":
			forAll["reclaim"] = "retain"
			n.leave("under the sync option %s its objects are retained, both by a prune and by an uninstall", option)
		case "Force=true":
			forAll["replace"] = true
		default:
			if !slices.Contains(usualOptions, option) {
				n.leave("the sync option %.60q has no effect in a stack", option)
			}
		}
	}
	rules := n.ignoreRules()
	if len(forAll) > 0 {
		forAll["kind"] = "*"
		rules = append(rules, forAll)
	}
	for _, p := range n.parts {
		maps.Copy(p.options, options)
		p.options.Add("rules", rules...)
	}
	n.noteTheRest()
}

func (n *node) ignoreRules() (rules []any) {
	for _, d := range n.app.IgnoreDifferences {
		if d.Group == group && slices.Contains(argoKinds, d.Kind) {
			continue
		}
		var fields []any
		add := func(written string, paths []string, err error) {
			if err != nil {
				n.leave("ignoreDifferences has %.200q, which ignoreFields cannot say; a difference there is drift", written)
				return
			}
			for _, field := range paths {
				// Lockstep never writes a status.
				if field != "status" && !strings.HasPrefix(field, "status.") {
					fields = append(fields, field)
				}
			}
		}
		for _, pointer := range d.JSONPointers {
			field, err := importer.PointerPath(pointer)
			add(pointer, []string{field}, err)
		}
		for _, expression := range d.JQPathExpressions {
			paths, err := importer.JQPaths(expression)
			add(expression, paths, err)
		}
		rule := map[string]any{}
		if len(fields) > 0 {
			rule["ignoreFields"] = fields
		}
		if len(d.ManagedFieldsManagers) > 0 {
			rule["ignoreManagers"] = d.ManagedFieldsManagers
		}
		if len(rule) == 0 {
			continue
		}
		kind := d.Kind
		if d.Group != "*" && (d.Group != "" || d.Kind == "*") {
			kind += "." + d.Group
		}
		for key, text := range map[string]string{"kind": kind, "name": d.Name, "namespace": d.Namespace} {
			if text != "" {
				rule[key] = text
			}
		}
		rules = append(rules, rule)
	}
	return rules
}

func (n *node) noteTheRest() {
	app := n.app
	if m := app.SyncPolicy.ManagedNamespaceMetadata; len(m.Labels)+len(m.Annotations) > 0 {
		n.leave("managedNamespaceMetadata is set only when a namespace is created, and not kept up")
	}
	if app.Project != "" && app.Project != "default" {
		n.leave("its project's restrictions and sync windows are left out; use Kubernetes' RBAC, and the window of a wave")
	}
	if limit := app.RevisionHistoryLimit; limit != nil && *limit >= 1 {
		for _, p := range n.parts {
			p.options["historyMax"] = min(*limit, 200)
		}
	} else if limit != nil {
		n.leave("a release keeps its history, whatever revisionHistoryLimit says")
	}
	if len(app.Info) > 0 {
		n.leave("info is left out")
	}
	for _, controller := range []string{"argocd-image-updater", "notifications"} {
		for key := range n.Metadata.Annotations {
			if strings.HasPrefix(key, controller+".argoproj.io/") {
				n.leave("the annotations of %s.argoproj.io are left out, and nothing acts in that controller's place", controller)
				break
			}
		}
	}
	if slices.ContainsFunc(n.parts, (*part).isArgoCD) {
		n.leave("this is Argo CD itself; take it over last, and remove its release once no Application is left")
	}
}

func (p *part) isArgoCD() bool {
	isNamed := func(name string) bool { return name == "argo-cd" || name == "argocd" }
	return isNamed(path.Base(p.source.Chart)) || isNamed(p.Metadata.Name) && p.destinationNamespace() == p.namespace()
}
