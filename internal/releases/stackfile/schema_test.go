package stackfile

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

const (
	schemaPath = "../../../docs/fleet.schema.json"
	docPath    = "../../../docs/reference/fleet-file.md"
)

func TestSchemaAndDocHaveTheReadersKeys(t *testing.T) {
	t.Parallel()
	type definition struct {
		Properties map[string]struct {
			Description string
			Ref         string `json:"$ref"`
		}
		AdditionalProperties any
	}
	var schema struct {
		definition
		Definitions map[string]definition
	}
	if err := json.Unmarshal([]byte(contentOf(t, schemaPath)), &schema); err != nil {
		t.Fatal(err)
	}
	schema.Definitions["file"] = schema.definition
	doc := contentOf(t, docPath)
	for name, s := range map[string]shape{
		"file": fileShape, "cluster": clusterShape, "wave": waveShape, "window": windowShape,
		"check": checkShape, "http": httpShape, "prometheus": prometheusShape, "cel": celShape,
		"clusterAPI": clusterAPIShape, "defaults": defaultsShape, "release": releaseShape, "override": overrideShape, "verify": verifyShape,
		"after": afterShape, "valuesFrom": valuesFromShape, "rule": ruleShape,
	} {
		d := schema.Definitions[name]
		if diff := cmp.Diff(slices.Sorted(slices.Values(s.keys)), slices.Sorted(maps.Keys(d.Properties))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if d.AdditionalProperties != false {
			t.Errorf("the schema lets %s have other keys", s.name)
		}
		for _, key := range s.keys {
			property := d.Properties[key]
			if property.Ref == "#/definitions/defaults/properties/"+key {
				property = schema.Definitions["defaults"].Properties[key]
			}
			if property.Description == "" || !strings.Contains(doc, "`"+key+"`") {
				t.Errorf("%s.%s is not described in both the schema and the doc", name, key)
			}
		}
	}
}

func TestSchemaAgreesWithTheReader(t *testing.T) {
	t.Parallel()
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
	good := []string{everyKey, withAnchors, oneCluster, withCluster("labels: , values: "), withWave("soak: 0, checks: "),
		platform, everyOption, "name: s\ndefaults:\nreleases: []"}
	for _, block := range strings.Split(contentOf(t, docPath), "```yaml\n")[1:] {
		if example, _, _ := strings.Cut(block, "```"); !strings.HasPrefix(example, "#") {
			good = append(good, example)
		}
	}
	for _, text := range good {
		if _, err := (Options{Contexts: kubeconfig, Getenv: strings.ToLower}).Read(t.Context(), write(t, text)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	if err := validate(fleetOf(maxClusters, maxWaves, maxChecks)); err != nil {
		t.Errorf("the largest fleet: %v", err)
	}
	bad := []string{fleetOf(maxClusters+1, 1, 0), fleetOf(maxWaves+1, maxWaves+1, 0), fleetOf(1, 1, maxChecks+1),
		stackOf(MaxReleases+1, 1)}
	for _, c := range badShapes {
		bad = append(bad, c.text)
	}
	for _, text := range bad {
		if validate(text) == nil {
			t.Errorf("the schema accepts %.300s", text)
		}
	}
}
