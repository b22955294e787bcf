package tofu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/bridge"
)

const (
	stateFile     = "terraform.tfstate"
	generatedFile = "generated.tf"
	// stopGrace lets an interrupted run save its state.
	stopGrace = time.Minute
)

// module is a unit's folder.
type module struct {
	ctx        context.Context
	dir, title string
	secret     bool
}

func (m *module) state() []byte {
	data, _ := os.ReadFile(filepath.Join(m.dir, stateFile))
	return data
}

// prepare keeps the folder's own state unless the hub's is later. It is ahead after a
// run whose worker died before it could report.
func (m *module) prepare(data, state []byte) error {
	var ours, theirs struct {
		Lineage string
		Serial  int64
	}
	_, _ = json.Unmarshal(m.state(), &ours), json.Unmarshal(state, &theirs)
	err := cmp.Or(os.MkdirAll(m.dir, 0o700), os.RemoveAll(filepath.Join(m.dir, generatedFile)), os.WriteFile(filepath.Join(m.dir, "main.tf"), data, 0o600))
	if err == nil && len(state) > 0 && (ours.Lineage != theirs.Lineage || ours.Serial < theirs.Serial) {
		err = os.WriteFile(filepath.Join(m.dir, stateFile), state, 0o600)
	}
	if err == nil {
		_, err = m.tofu("init")
	}
	return err
}

// output is the part of a run's log that holds no value.
type output struct {
	changes, faults []string
	summary         string
}

func (m *module) tofu(args ...string) (out output, _ error) {
	// With a file for its output, a run outlives a killed worker and saves its state.
	// The next waits for its lock.
	log, err := os.CreateTemp(m.dir, "log-")
	if err != nil {
		return out, err
	}
	defer func() { _, _ = log.Close(), os.Remove(log.Name()) }()
	cmd := exec.CommandContext(m.ctx, "tofu", append(args, "-json", "-input=false", "-lock-timeout=10m")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = m.dir, log, log, stopGrace
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	// A module can run any command, and must not get the worker's token.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LOCKSTEP_") }), "TF_IN_AUTOMATION=1")
	err = cmd.Run()
	text, _ := os.ReadFile(log.Name())
	for line := range bytes.Lines(text) {
		m.note(&out, line)
	}
	if errors.Is(err, exec.ErrNotFound) {
		return out, errors.New("the worker has no tofu on its PATH; install OpenTofu there")
	} else if err != nil {
		return out, fmt.Errorf("tofu %s: %s", args[0], cmp.Or(bridge.List(out.faults, "\n"), cmp.Or(context.Cause(m.ctx), err).Error()))
	}
	return out, nil
}

func (m *module) note(out *output, line []byte) {
	var event struct {
		Type       string
		Message    string `json:"@message"`
		Diagnostic struct {
			Severity, Summary, Detail string
			Range                     *struct{ Start struct{ Line int } }
		}
	}
	switch _ = json.Unmarshal(line, &event); {
	case event.Type == "planned_change":
		out.changes = append(out.changes, event.Message)
	case event.Type == "change_summary":
		out.summary = event.Message
	case event.Diagnostic.Severity == "error":
		d := event.Diagnostic
		if d.Range != nil {
			d.Summary = fmt.Sprintf("%s:%d: %s", m.title, d.Range.Start.Line, d.Summary)
		}
		if !m.secret {
			d.Summary += fmt.Sprintf(". %.500s", d.Detail)
		}
		out.faults = append(out.faults, d.Summary)
	}
}
