package chart

import (
	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/schema"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// A job is what a subprocess is asked to do. It answers with reports, of which the
// last has the outcome, and gets an answer to each that asks for a lookup.
type job struct {
	Chart   chartTree
	Values  map[string]any
	Release common.ReleaseOptions
	// Without Capabilities the job is to check the schemas, and with them to run the templates.
	Capabilities *common.Capabilities
	// VersionParsed stands for a private field of the capabilities.
	VersionParsed bool
	Schemas       schema.Others
	Limits        limits
}

// A report has one of its fields set.
type report struct {
	// Template has started to run.
	Template string
	Lookup   *question
	Outcome  *outcome
}

type outcome struct {
	Printed     map[string]string
	Conversions []redact.Conversion
	Warnings    []string
	Error       string
	Remedies    []remedy.Remedy
}

// A chartTree is a chart with its subcharts, which Helm's type keeps private.
type chartTree struct {
	Metadata         *helm.Metadata
	Values           map[string]any
	Schema           []byte
	Templates, Files []*common.File
	Subcharts        []chartTree
}

func treeOf(c *helm.Chart, withFiles bool) chartTree {
	t := chartTree{Metadata: c.Metadata, Values: c.Values, Schema: c.Schema}
	if withFiles {
		t.Templates, t.Files = c.Templates, c.Files
	}
	for _, sub := range c.Dependencies() {
		t.Subcharts = append(t.Subcharts, treeOf(sub, withFiles))
	}
	return t
}

// chart copies the values because gob makes an empty list nil, which templates would print as null.
func (t chartTree) chart() *helm.Chart {
	c := &helm.Chart{Metadata: t.Metadata, Values: copyValues(t.Values), Schema: t.Schema, Templates: t.Templates, Files: t.Files}
	for _, sub := range t.Subcharts {
		c.AddDependency(sub.chart())
	}
	return c
}
