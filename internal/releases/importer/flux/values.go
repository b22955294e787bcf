package flux

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// addValuesFile adds one of valuesFiles, by the way to it from the chart's folder.
func (c *cluster) addValuesFile(h *helmRelease, way string, optional bool) {
	text := func(key string) string { s, _ := h.options[key].(string); return s }
	entry := "chart://" + way
	switch dir, local := h.options["source"].(importer.Path); {
	case local:
		if file := filepath.Join(string(dir), way); !optional || yaml.IsFile(file) {
			h.options.Add("values", importer.Path(file))
		}
		return
	case !filepath.IsLocal(way) && text("ref") != "":
		entry = "git+" + text("source") + "//" + path.Join(text("path"), way) + "?ref=" + text("ref")
	}
	if optional {
		entry = "optional:" + entry
	}
	h.options.Add("values", entry)
}

// addValues keeps the variables in values as they are written, and has the release substitute them.
func (c *cluster) addValues(h *helmRelease) {
	var written struct {
		Spec struct{ Values json.RawMessage }
	}
	values, texts := h.spec.Values, ""
	substitutes := h.holder.vars.appliesTo(h.written)
	if json.Unmarshal(h.written.JSON, &written) == nil && substitutes {
		var own struct{ Values map[string]any }
		if decodeSpec([]byte(`{"spec": {"values": `+cmp.Or(string(written.Spec.Values), "null")+`}}`), &own) != nil {
			c.Refuse(h.origin(), "its values are one variable; write them as a mapping")
		}
		values, texts = own.Values, string(written.Spec.Values)
	}
	var from, files []any
	// What is encrypted may have variables. Flux fills those in, or else spares them.
	var mayUseMore, spared bool
	for _, r := range h.spec.ValuesFrom {
		key, o := cmp.Or(r.ValuesKey, "values.yaml"), c.objects[id{r.Kind, h.Namespace, r.Name}]
		entry, asWritten := map[string]any(nil), false
		if o != nil {
			text, found := keysOf(o.written)[key]
			if !found && r.Optional {
				continue
			}
			// The release's variables stand for those of the Kustomization that holds the object, if they are the same.
			alike := substitutes && o.holder == h.holder && o.holder.vars.appliesTo(o.written) && !isEncoded(o, key)
			asWritten = alike || o.isAsWritten() && (!substitutes || !hasVariables(text))
			if alike {
				texts += text
			}
			if strings.Contains(text, sops.Sealed) || isEncoded(o, key) && isEncrypted(o.written) {
				mayUseMore, spared = mayUseMore || alike, spared || !alike
			}
			if file := generatorFile(o, key); file != "" && asWritten {
				entry, files = map[string]any{"file": importer.Path(file)}, append(files, importer.Path(file))
			}
		}
		if entry == nil {
			entry = c.refer(h.object, &h.node, r, asWritten)
			if key != "values.yaml" {
				entry["key"] = key
			}
		}
		if r.TargetPath != "" {
			entry["targetPath"] = r.TargetPath
			if r.Literal {
				entry["literal"] = true
			}
		}
		from = append(from, entry)
	}
	h.placeValues(from, files)
	if len(values) > 0 {
		h.options.Add("values", values)
	}
	// Patches have been substituted already, but for what is deferred. The release will go over them again.
	patches, _ := json.Marshal(h.options["patches"])
	c.substituteIn(h.holder, &h.node, texts+strings.Join(standIn.FindAllString(string(patches), -1), " "), mayUseMore)
	substitutes = h.options["substitute"] != nil || h.options["substituteFrom"] != nil
	if substitutes && spared {
		c.Leave(h.origin(), `its encrypted values are now substituted too; if they have a "$$" or a "${", double each "$"`)
	}
	if substitutes && hasVariables(string(patches)) {
		var escaped []any
		_ = json.Unmarshal(bytes.ReplaceAll(patches, []byte("$"), []byte("$$")), &escaped) // Marshal wrote it.
		h.options["patches"] = escaped
	}
}

// placeValues writes references that are all whole files as plain values, which mean the same.
func (h *helmRelease) placeValues(from, files []any) {
	if len(files) == len(from) && !slices.ContainsFunc(h.spec.ValuesFrom, func(r keysReference) bool { return r.TargetPath != "" }) {
		h.options.Add("values", files...)
		return
	}
	// The chart's valuesFiles must stay below valuesFrom.
	below, _ := h.options["values"].([]any)
	delete(h.options, "values")
	for _, file := range below {
		h.options.Add("valuesFrom", map[string]any{"file": file})
	}
	h.options.Add("valuesFrom", from...)
}

// isEncoded reports a key that is in base64, where no substitution reaches.
func isEncoded(o *object, key string) bool {
	tree := textfile.ParseJSON(o.written.JSON)
	return o.Kind == "Secret" && tree.Root.At("stringData", key) == nil
}
