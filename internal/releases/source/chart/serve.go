package chart

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/schema"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/subchart"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

const subprocessVariable = "LOCKSTEP_CHART_SUBPROCESS"

// This makes any program that can render a chart, a test included, its own subprocess.
func init() {
	for _, example := range []any{map[string]any{}, []any{}, map[string]string{}, common.Values{}} {
		gob.Register(example)
	}
	if os.Getenv(subprocessVariable) != "" {
		serve()
	}
}

// A server is the subprocess's end of the pipes.
type server struct {
	send    *gob.Encoder
	receive *gob.Decoder
}

// serve does jobs until its input ends.
func serve() {
	// The parent decides what a signal to the whole group means.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	s := server{gob.NewEncoder(os.Stdout), gob.NewDecoder(bufio.NewReader(os.Stdin))}
	for {
		var j job
		s.await(&j)
		lift := j.Limits.enforce()
		o, err := s.do(j)
		lift()
		if err != nil {
			o.Error, o.Remedies = err.Error(), remedy.In(err)
		}
		size := len(o.Error)
		for _, text := range o.Printed {
			size += len(text)
		}
		if size > maxPrinted {
			os.Exit(exitOutput)
		}
		s.report(report{Outcome: &o})
	}
}

func (s server) await(message any) {
	if s.receive.Decode(message) != nil {
		os.Exit(0)
	}
}

func (s server) report(r report) {
	if s.send.Encode(r) != nil {
		os.Exit(1)
	}
}

func (s server) do(j job) (o outcome, err error) {
	c, given := j.Chart.chart(), copyValues(j.Values)
	if j.VersionParsed {
		version, err := common.ParseKubeVersion(j.Capabilities.KubeVersion.Version)
		if err != nil {
			return o, err
		}
		j.Capabilities.KubeVersion = *version
	}
	o.Warnings, err = captureLog(func() error {
		top, err := util.ToRenderValuesWithSchemaValidation(c, given, j.Release, j.Capabilities, true)
		if err != nil {
			return err
		}
		values, err := top.Table("Values")
		if err != nil {
			return err
		}
		subchart.DropNulledDefaults(c, values, []map[string]any{given})
		if j.Capabilities == nil {
			return schema.Check(c, values, j.Schemas)
		}
		o.Printed, err = s.runTemplates(c, top, converters(&o.Conversions))
		return err
	})
	return o, err
}

// prelude goes before each template, so that the parent can name the one that passes a limit.
const prelude = "{{lockstepRunning $}}"

func addPrelude(c *helm.Chart) {
	for _, t := range c.Templates {
		if t != nil && !isPartial(t.Name) {
			t.Data = slices.Concat([]byte(prelude), t.Data)
		}
	}
	for _, sub := range c.Dependencies() {
		addPrelude(sub)
	}
}

func isPartial(name string) bool { return strings.HasPrefix(path.Base(name), "_") }

var inFirstLine = regexp.MustCompile(`([^\s(]+/templates/[^\s:]+):1:(\d+)`)

// withoutPrelude corrects the columns that an error gives in a first line.
func withoutPrelude(message string) string {
	return inFirstLine.ReplaceAllStringFunc(message, func(place string) string {
		parts := inFirstLine.FindStringSubmatch(place)
		column, _ := strconv.Atoi(parts[2])
		if isPartial(parts[1]) || column < len(prelude) {
			return place
		}
		return fmt.Sprintf("%s:1:%d", parts[1], column-len(prelude))
	})
}

func (s server) runTemplates(c *helm.Chart, top common.Values, functions template.FuncMap) (map[string]string, error) {
	addPrelude(c)
	var running string
	answers := map[question]answer{}
	ask := func(q question) (map[string]any, error) { return s.lookup(q, answers) }
	e := engine.Engine{CustomTemplateFuncs: template.FuncMap{
		"lockstepRunning": func(dot any) string {
			if name := templateName(dot); name != "" && name != running {
				running = name
				s.report(report{Template: name})
			}
			return ""
		},
		"lookup": func(apiVersion, kind, namespace, name string) (map[string]any, error) {
			return ask(question{apiVersion, kind, namespace, name})
		},
	}}
	maps.Copy(e.CustomTemplateFuncs, functions)
	maps.Copy(e.CustomTemplateFuncs, generators(&running, ask))
	printed, err := e.RenderWithContext(context.Background(), c, top)
	if err == nil {
		return printed, nil
	}
	// Helm has a limit of its own for include, and words it with every level of the recursion.
	if strings.Contains(err.Error(), "rendering template has a nested reference name") {
		os.Exit(exitDepth)
	}
	return nil, errors.New(withoutPrelude(err.Error()))
}

// templateName returns .Template.Name, which is that of the outermost template.
func templateName(dot any) string {
	top, _ := dot.(common.Values)
	own, _ := top["Template"].(common.Values)
	name, _ := own["Name"].(string)
	return name
}

func (s server) lookup(q question, answers map[question]answer) (map[string]any, error) {
	r, known := answers[q]
	if !known {
		if len(answers) == maxLookups {
			os.Exit(exitLookups)
		}
		s.report(report{Lookup: &q})
		s.await(&r)
		answers[q] = r
	}
	if r.Error != "" {
		return nil, errors.New(r.Error)
	}
	return copyValues(r.Found), nil // templates may change it
}
