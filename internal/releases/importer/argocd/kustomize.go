package argocd

import (
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
)

func (p *part) convertKustomize() {
	k, dir := p.source.Kustomize, p.repo.path(p.dir)
	edits := p.edits(p.repo.option)
	if k.Version != "" {
		p.leave("kustomize.version is left out, since Lockstep has one Kustomize built in")
	}
	if k.KubeVersion != "" || len(k.APIVersions) > 0 {
		p.refuse("a stack cannot pass kubeVersion and apiVersions to a kustomization's charts; move them into its helmCharts")
	}
	if p.repo.dir != "" {
		file := yaml.KustomizationIn(dir)
		if file == "" {
			p.refuse("it has settings for Kustomize, and %.200q has no kustomization; correct one of them", p.dir)
			return
		}
		if yaml.IsChart(dir) {
			// Argo CD prefers the kustomization, and Lockstep the chart.
			p.spec.Ref.Location = file
			p.setPath(path.Join(p.dir, filepath.Base(file)))
		}
		found := inspectKustomization(dir)
		for _, component := range k.Components {
			found.kustomization(p.repo.path(path.Join(p.dir, component)))
		}
		atHand := p.edits(func(name string) any { return p.repo.path(name) })
		if found.escapes {
			edits["loadRestrictor"], atHand["loadRestrictor"] = "none", "none"
		}
		p.mentionedIn = found.mentionedIn
		if text, _ := json.Marshal(atHand); len(atHand) > 0 {
			p.spec.Reshape.Kustomize = []kustomize.Edit{{JSON: string(text), Dir: ".", Origin: p.from.File}}
		}
	}
	if len(edits) > 0 {
		p.options["kustomize"] = edits
	}
}

func (p *part) setPath(name string) {
	if p.repo.local {
		p.options["source"] = p.repo.option(name)
	} else {
		p.options["path"] = name
	}
}

// edits returns what Argo CD sets with "kustomize edit". It has place word a path of the repository.
func (p *part) edits(place func(name string) any) map[string]any {
	k, edits := p.source.Kustomize, map[string]any{}
	add := func(key string, entry any) {
		list, _ := edits[key].([]any)
		edits[key] = append(list, entry)
	}
	for key, text := range map[string]string{"namePrefix": k.NamePrefix, "nameSuffix": k.NameSuffix, "namespace": k.Namespace} {
		if text != "" {
			edits[key] = text
		}
	}
	for _, image := range k.Images {
		add("images", parseImage(p.expand(image)))
	}
	for _, r := range k.Replicas {
		count, err := strconv.Atoi(r.Count.String())
		if err != nil {
			p.refuse("the count of replicas for %.80q is not a number; correct it", r.Name)
		}
		add("replicas", map[string]any{"name": r.Name, "count": count})
	}
	switch labels := p.expandAll(k.CommonLabels); {
	case len(labels) == 0:
	case !k.LabelWithoutSelector:
		edits["commonLabels"] = labels
	case k.LabelIncludeTemplates:
		add("labels", map[string]any{"pairs": labels, "includeTemplates": true})
	default:
		add("labels", map[string]any{"pairs": labels})
	}
	if len(k.CommonAnnotations) > 0 && k.CommonAnnotationsEnvsubst {
		edits["commonAnnotations"] = p.expandAll(k.CommonAnnotations)
	} else if len(k.CommonAnnotations) > 0 {
		edits["commonAnnotations"] = k.CommonAnnotations
	}
	for _, patch := range k.Patches {
		if file, _ := patch["path"].(string); file != "" {
			patch = maps.Clone(patch)
			patch["path"] = place(path.Join(p.dir, file))
		}
		add("patches", patch)
	}
	for _, component := range k.Components {
		switch name := path.Join(p.dir, component); {
		case strings.Contains(component, "://"):
			add("components", component)
		case k.IgnoreMissingComponents && p.repo.dir == "":
			p.refuse("ignoreMissingComponents needs its repository's files; give a checkout as URL=DIR")
		case k.IgnoreMissingComponents && !exists(p.repo.path(name)):
			p.leave("a component that is missing now is left out")
		default:
			add("components", place(name))
		}
	}
	return edits
}

func (p *part) expandAll(pairs map[string]string) map[string]string {
	expanded := map[string]string{}
	for key, value := range pairs {
		expanded[key] = p.expand(value)
	}
	return expanded
}

// parseImage reads [NAME=]IMAGE[:TAG][@DIGEST].
func parseImage(text string) map[string]any {
	name, rest, renames := strings.Cut(text, "=")
	if !renames {
		rest = text
	}
	rest, digest, _ := strings.Cut(rest, "@")
	var tag string
	if colon := strings.LastIndex(rest, ":"); colon > strings.LastIndex(rest, "/") {
		rest, tag = rest[:colon], rest[colon+1:]
	}
	if !renames {
		name, rest = rest, ""
	}
	image := map[string]any{"name": name, "newName": rest, "newTag": tag, "digest": digest}
	maps.DeleteFunc(image, func(_ string, value any) bool { return value == "" })
	return image
}
