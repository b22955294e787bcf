package flux

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	suspended = "it is suspended, and is imported as if it were not"
	// recordsNamespace stands in for flux-system, which "flux uninstall" deletes with all that is in it.
	recordsNamespace = "lockstep"
)

func (k *kustomization) identity() release.OwnedBy {
	name, namespace := k.Name, k.Namespace
	if name == bootstrapName {
		name = "cluster"
	}
	if namespace == bootstrapName || namespace == "" {
		namespace = recordsNamespace
	}
	return release.OwnedBy{Release: name, Namespace: cmp.Or(k.spec.TargetNamespace, namespace)}
}

// describeKustomization makes a release of the objects that are neither Flux's nor in claims, and adds them to those.
func (c *cluster) describeKustomization(k *kustomization, claims map[manifest.Identity]*object) {
	var kept []*object
	var omit []any
	own := map[string]string{}
	for _, o := range k.objects {
		first := claims[o.Identity()]
		switch {
		case isFluxResource(o.Object):
			c.noteOmitted(o)
			if o.Kind == "FluxInstance" {
				own["kind"] = o.Kind
			} else {
				// One target for all groups lets releases share it.
				own["group"] = `.*\.(toolkit|extensions)\.fluxcd\.io`
			}
		case isFluxComponent(o.Object):
			c.Leave(k.origin(), "Flux's own components are left out")
			own["labelSelector"] = partOfLabel + "=flux,app.kubernetes.io/instance"
		case first != nil:
			omit = append(omit, selecting(o.written))
			k.need(&first.holder.node)
			c.noteShared(first, o)
		default:
			claims[o.Identity()], kept = o, append(kept, o)
		}
	}
	c.noteShifts(k.object, k.spec.reconciled)
	k.isRelease = k.tree != nil && (len(kept) > 0 || k.incomplete)
	if !k.isRelease {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(own)) {
		k.options.Add("omit", map[string]any{key: own[key]})
	}
	k.options.Add("omit", omit...)
	k.options.Add("patches", metadataPatch(k.spec.CommonMetadata)...)
	setTimeout(k.options, k.spec.Timeout)
	c.addRules(k, kept)
	c.addSubstitution(k, kept)
	for _, o := range kept {
		c.refuseEmbedded(k, o)
		if o.Kind == "ResourceSet" {
			c.Leave(o.origin(), "it is applied as it is, so Flux and its operator must keep running for what it makes")
		}
	}
}

// refuseEmbedded refuses an encrypted file in a Secret's data. Flux decrypts it, and a stack would apply its ciphertext.
func (c *cluster) refuseEmbedded(k *kustomization, o *object) {
	if k.spec.Decryption.Provider == "" || !hasKeys(o.Object) || policy(o.Object, "decrypt") == "disabled" {
		return
	}
	keys := keysOf(o.Object)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if sops.Encrypted([]byte(keys[key])) && isEncoded(o, key) {
			c.Refuse(o.origin(), "its key %.253s has a SOPS file in base64, which Flux decrypts and a stack does not; "+
				"list that file under a secretGenerator with disableNameSuffixHash, or encrypt the Secret itself", key)
		}
	}
}

// isEncryptedInput reports what a generator has made of an encrypted file.
func isEncryptedInput(o *object) bool {
	if !hasKeys(o.Object) || bytes.Contains(o.JSON, []byte(`"sops":{`)) || o.Line > 0 {
		return false
	}
	for _, value := range keysOf(o.Object) {
		if strings.Contains(value, sops.Sealed) {
			return true
		}
	}
	return false
}

func (c *cluster) noteOmitted(o *object) {
	switch o.Group() {
	case "notification.toolkit.fluxcd.io":
		c.Leave(o.origin(), "Flux's alerts, providers and receivers are left out")
	case "image.toolkit.fluxcd.io":
		c.Leave(o.origin(), "Flux's image automation is left out, and nothing here updates images")
	default:
		c.Leave(o.origin(), "Flux's own resources are left out: its Kustomizations, HelmReleases and sources have become releases")
	}
}

func (c *cluster) noteShared(first, o *object) {
	switch {
	case bytes.Equal(first.JSON, o.JSON):
		c.Leave(o.origin(), "several Kustomizations apply it; the first keeps it, and the others need that release")
	case o.Kind == "Namespace":
		c.Leave(o.origin(), "several Kustomizations apply it with different labels or annotations; only those of the first are kept")
	default:
		c.Leave(o.origin(), "the Kustomizations %s and %s overwrite each other's versions of it; only that of the first is kept",
			first.holder.Name, o.holder.Name)
	}
}

// noteShifts lists what will behave otherwise, for a Kustomization and a HelmRelease alike.
func (c *cluster) noteShifts(o *object, spec reconciled) {
	if spec.Suspend || policy(o.Object, "reconcile") == "disabled" {
		c.Leave(o.origin(), suspended)
	}
	if spec.ServiceAccountName != "" {
		c.Leave(o.origin(), "serviceAccountName is left out: a stack is applied with the rights of whoever runs it")
	}
}

func (c *cluster) addRules(k *kustomization, kept []*object) {
	all := map[string]any{"kind": "*"}
	if !k.spec.Prune {
		all["reclaim"] = "retain"
	}
	if k.spec.Force {
		all["replace"] = true
	}
	if len(all) > 1 {
		k.options.Add("rules", all)
	}
	for _, e := range k.spec.HealthCheckExprs {
		if k.incomplete || slices.ContainsFunc(kept, func(o *object) bool { return o.Kind == cmp.Or(e.Kind, o.Kind) }) {
			k.options.Add("rules", healthRule(e))
		}
	}
	for _, o := range kept {
		if rule := c.objectRule(k, o); rule != nil {
			k.options.Add("rules", rule)
		}
	}
	k.options.Add("rules", c.ignoreRules(k.object, k.spec.Ignore)...)
	if !k.spec.Wait {
		c.Leave(k.origin(), "Flux does not wait for all of its objects, and Lockstep does; a rule with wait: false exempts one")
	}
}

func setTimeout(options importer.Options, text string) {
	if d, err := time.ParseDuration(text); err == nil && d > 0 {
		options["timeout"] = regexp.MustCompile(`([hm])(0m)?0s$`).ReplaceAllString(text, "$1")
	}
}

// metadataPatch sets labels and annotations on each object, and unlike Kustomize's fields not on its templates.
func metadataPatch(m metadata) []any {
	fields := map[string]any{"name": "all"}
	if len(m.Labels) > 0 {
		fields["labels"] = m.Labels
	}
	if len(m.Annotations) > 0 {
		fields["annotations"] = m.Annotations
	}
	if len(fields) == 1 {
		return nil
	}
	return []any{map[string]any{
		"patch": map[string]any{"apiVersion": "v1", "kind": "Any", "metadata": fields}, "target": map[string]any{"name": ".*"},
	}}
}

var (
	secretKind   = regexp.MustCompile(`(?m)(^|[{,])\s*"?kind"?: *"?Secret\b`)
	secretValues = regexp.MustCompile(`\b(data|stringData)\b`)
)

// kustomize returns the fields of a kustomization for them.
func (c *cluster) kustomize(o *object, e edits) importer.Options {
	patches := slices.Clone(e.Patches)
	for _, p := range e.PatchesStrategicMerge {
		text, _ := json.Marshal(p)
		patches = append(patches, patch{Patch: string(text)})
	}
	for _, p := range e.PatchesJSON6902 {
		text, _ := json.Marshal(p.Patch)
		patches = append(patches, patch{string(text), p.Target})
	}
	fields := importer.Options{}
	for _, p := range patches {
		entry := map[string]any{"patch": p.Patch}
		if p.Target != nil {
			entry["target"] = p.Target
		}
		if (p.Target["kind"] == "Secret" || p.Target["kind"] == "" && secretKind.MatchString(p.Patch)) && setsSecret(p.Patch) {
			c.Refuse(o.origin(), "a patch sets a Secret's values, and a stack file holds none; move the patch to a kustomization")
		}
		fields.Add("patches", entry)
	}
	for _, image := range e.Images {
		fields.Add("images", image)
	}
	return fields
}

func setsSecret(patch string) bool {
	return secretValues.MatchString(patch) && (secretKind.MatchString(patch) || strings.Contains(patch, "value"))
}
