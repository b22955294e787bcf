package argocd

import (
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	strictjson "sigs.k8s.io/json"
)

// An application has every field that the import knows, so that any other is noticed.
type application struct {
	Source      *appSource  `json:"source"`
	Sources     []appSource `json:"sources"`
	Destination struct {
		Server    string `json:"server"`
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"destination"`
	Project    string `json:"project"`
	SyncPolicy struct {
		Automated *struct {
			Enabled    *bool `json:"enabled"`
			Prune      bool  `json:"prune"`
			SelfHeal   bool  `json:"selfHeal"`
			AllowEmpty bool  `json:"allowEmpty"`
		} `json:"automated"`
		SyncOptions              []string `json:"syncOptions"`
		Retry                    any      `json:"retry"`
		ManagedNamespaceMetadata struct {
			Labels      map[string]string `json:"labels,omitempty"`
			Annotations map[string]string `json:"annotations,omitempty"`
		} `json:"managedNamespaceMetadata"`
	} `json:"syncPolicy"`
	IgnoreDifferences    []ignoredDifference `json:"ignoreDifferences"`
	Info                 []any               `json:"info"`
	RevisionHistoryLimit *int                `json:"revisionHistoryLimit"`
	SourceHydrator       any                 `json:"sourceHydrator"`
}

type ignoredDifference struct {
	Group                 string   `json:"group"`
	Kind                  string   `json:"kind"`
	Name                  string   `json:"name"`
	Namespace             string   `json:"namespace"`
	JSONPointers          []string `json:"jsonPointers"`
	JQPathExpressions     []string `json:"jqPathExpressions"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers"`
}

type appSource struct {
	RepoURL        string          `json:"repoURL"`
	Path           string          `json:"path"`
	TargetRevision string          `json:"targetRevision"`
	Chart          string          `json:"chart"`
	Ref            string          `json:"ref"`
	Name           string          `json:"name"`
	Helm           helmSource      `json:"helm"`
	Kustomize      kustomizeSource `json:"kustomize"`
	Directory      directorySource `json:"directory"`
	Plugin         map[string]any  `json:"plugin"`
}

type helmSource struct {
	ReleaseName             string         `json:"releaseName"`
	Namespace               string         `json:"namespace"`
	ValueFiles              []string       `json:"valueFiles"`
	IgnoreMissingValueFiles bool           `json:"ignoreMissingValueFiles"`
	Values                  string         `json:"values"`
	ValuesObject            map[string]any `json:"valuesObject"`
	Parameters              []parameter    `json:"parameters"`
	FileParameters          []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters"`
	SkipCrds             bool     `json:"skipCrds"`
	SkipSchemaValidation bool     `json:"skipSchemaValidation"`
	PassCredentials      bool     `json:"passCredentials"`
	KubeVersion          string   `json:"kubeVersion"`
	APIVersions          []string `json:"apiVersions"`
	// Neither tool applies a chart's tests, and Argo CD has only one Helm.
	SkipTests bool   `json:"skipTests"`
	Version   string `json:"version"`
}

type parameter struct {
	Name        string `json:"name"`
	Value       string `json:"value"`
	ForceString bool   `json:"forceString"`
}

type kustomizeSource struct {
	NamePrefix string   `json:"namePrefix"`
	NameSuffix string   `json:"nameSuffix"`
	Namespace  string   `json:"namespace"`
	Images     []string `json:"images"`
	Replicas   []struct {
		Name  string             `json:"name"`
		Count intstr.IntOrString `json:"count"`
	} `json:"replicas"`
	CommonLabels              map[string]string `json:"commonLabels"`
	LabelWithoutSelector      bool              `json:"labelWithoutSelector"`
	LabelIncludeTemplates     bool              `json:"labelIncludeTemplates"`
	CommonAnnotations         map[string]string `json:"commonAnnotations"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst"`
	Patches                   []map[string]any  `json:"patches"`
	Components                []string          `json:"components"`
	IgnoreMissingComponents   bool              `json:"ignoreMissingComponents"`
	Version                   string            `json:"version"`
	KubeVersion               string            `json:"kubeVersion"`
	APIVersions               []string          `json:"apiVersions"`
	// Without these Argo CD fails where a key is there already.
	ForceCommonLabels      bool `json:"forceCommonLabels"`
	ForceCommonAnnotations bool `json:"forceCommonAnnotations"`
}

type directorySource struct {
	Recurse bool   `json:"recurse"`
	Include string `json:"include"`
	Exclude string `json:"exclude"`
	// Jsonnet matters only to files that are refused.
	Jsonnet any `json:"jsonnet"`
}

// isSet is false for an empty section, which Argo CD removes before it picks a tool.
func isSet(section any) bool {
	for _, field := range reflect.ValueOf(section).Fields() {
		switch field.Kind() {
		case reflect.Slice, reflect.Map:
			if field.Len() > 0 {
				return true
			}
		case reflect.String, reflect.Bool:
			if !field.IsZero() {
				return true
			}
		}
	}
	return false
}

var wrongType = regexp.MustCompile(`cannot unmarshal (\w+).* into Go (?:struct field \w*\.(\S+)|value) of type`)

// decode refuses the unknown fields for which matters holds, and lists the others. It reports whether it could read the rest.
func (n *node) decode(value, into any, matters func(field string) bool) bool {
	text, _ := json.Marshal(value) // It came from JSON.
	unknown, err := strictjson.UnmarshalStrict(text, into, strictjson.DisallowUnknownFields)
	if err != nil {
		if parts := wrongType.FindStringSubmatch(err.Error()); parts != nil {
			n.refuse("%s cannot be of the type %s; correct it", strings.TrimSuffix("spec."+parts[2], "."), parts[1])
		} else {
			n.refuse("its spec is malformed: %v", err)
		}
		return false
	}
	for _, err := range unknown {
		var field strictjson.FieldError
		if errors.As(err, &field) && !matters(field.FieldPath()) {
			n.leave("the unknown field %.120q is left out", field.FieldPath())
		} else {
			n.refuse("the %.200v may change what is deployed; correct or remove it", err)
		}
	}
	return true
}

func always(string) bool { return true }

func changesObjects(field string) bool {
	return !strings.HasPrefix(field, "syncPolicy.") && !strings.HasPrefix(field, "ignoreDifferences[")
}

// convert copies a value that came from JSON into another type, as far as it fits.
func convert(value, into any) {
	text, _ := json.Marshal(value)
	_ = json.Unmarshal(text, into)
}

func asMap(value any) (m map[string]any) {
	convert(value, &m)
	return m
}
