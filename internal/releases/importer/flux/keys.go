package flux

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// keysOf returns the data of a Secret or a ConfigMap. What is encrypted stays so.
func keysOf(o manifest.Object) map[string]string {
	tree := textfile.ParseJSON(o.JSON)
	return keysIn(&tree.Root)
}

func keysIn(v *textfile.Value) map[string]string {
	keys := map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		for _, item := range v.Get(field).Items {
			keys[item.Key] = item.Text
			if plain, err := base64.StdEncoding.DecodeString(item.Text); err == nil && field == "data" && v.Str("kind") == "Secret" {
				keys[item.Key] = string(plain)
			}
		}
	}
	return keys
}

// documentsOf reads the file that an object of the repository at hand came from.
func documentsOf(o *object) (all []textfile.Value) {
	budget := new(yaml.Budget)
	if o.holder.tree.remote != nil || !yaml.IsFile(o.File) {
		return nil
	}
	text, _ := budget.ReadFile(o.File)
	for _, t := range budget.Trees(context.Background(), o.File, sops.Seal(textfile.Clean(text))) {
		all = append(all, t.Root)
	}
	return all
}

// generatorFile returns the file that a generator has made a key of, if nothing has changed it since.
func generatorFile(o *object, key string) string {
	content, dir := keysOf(o.written)[key], filepath.Dir(o.File)
	for _, kustomization := range documentsOf(o) {
		for _, generator := range slices.Concat(kustomization.Get("configMapGenerator").Items, kustomization.Get("secretGenerator").Items) {
			for _, entry := range generator.Get("files").Items {
				name, file, renamed := strings.Cut(entry.Text, "=")
				if !renamed {
					name, file = filepath.Base(entry.Text), entry.Text
				}
				if name != key {
					continue
				}
				if text, err := new(yaml.Budget).ReadFile(filepath.Join(dir, file)); err == nil && string(sops.Seal(text)) == content {
					return filepath.Join(dir, file)
				}
			}
		}
	}
	return ""
}

// nameInFile returns the name under which an object's file has it, with the same keys, or "".
func nameInFile(o *object) string {
	keys, count, found := keysOf(o.written), map[string]int{}, ""
	for _, v := range documentsOf(o) {
		if name := v.Str("metadata", "name"); v.Str("kind") == o.Kind {
			count[name]++
			if found == "" && strings.Contains(o.written.Name, name) && maps.Equal(keysIn(&v), keys) {
				found = name
			}
		}
	}
	if count[found] != 1 {
		return ""
	}
	return found
}

var hashSuffix = regexp.MustCompile(`-[245-9bcdfghkmt]{10}$`)

// refer returns a stack's reference to a Secret or a ConfigMap, for the release n. If asWritten is set, the
// object's manifest may stand for it. Otherwise it is read from the cluster, after the release that makes it.
func (c *cluster) refer(user *object, n *node, r keysReference, asWritten bool) map[string]any {
	kind, o := "configMap", c.objects[id{r.Kind, user.Namespace, r.Name}]
	if r.Kind == "Secret" {
		kind = "secret"
	}
	ref := map[string]any{kind: r.Name}
	if r.Optional {
		ref["optional"] = true
	}
	if o != nil && asWritten {
		if name := nameInFile(o); name != "" {
			ref[kind], ref["file"] = name, importer.Path(o.File)
			return ref
		}
	}
	if user.Namespace != n.release.Namespace {
		ref["namespace"] = user.Namespace
	}
	switch {
	case o != nil && isEncryptedInput(o) && hashSuffix.MatchString(o.Name):
		c.Refuse(user.origin(), "it reads an object whose name is a hash of an encrypted file; set disableNameSuffixHash on its generator")
	case o == nil:
		c.Leave(user.origin(), "it reads a Secret or a ConfigMap that the repository lacks, which must be in the cluster before a plan")
	case n == &o.holder.node || !n.need(&o.holder.node):
		c.Leave(user.origin(), "it reads a Secret or a ConfigMap that is applied no sooner, which must be in the cluster before a plan")
	}
	return ref
}

// isAsWritten reports an object that substitution has left alone.
func (o *object) isAsWritten() bool { return maps.Equal(keysOf(o.Object), keysOf(o.written)) }

func sameSpec(a, b *object) bool {
	var first, second struct{ Spec json.RawMessage }
	return cmp.Or(json.Unmarshal(a.JSON, &first), json.Unmarshal(b.JSON, &second)) == nil && bytes.Equal(first.Spec, second.Spec)
}
