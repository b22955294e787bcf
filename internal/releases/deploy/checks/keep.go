package checks

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// The limits of what a revision keeps, which shares a Secret with its ledger.
const maxPlain, maxPacked = 4 << 20, 128 << 10

// kept goes by the names of the waves.
type kept map[string]keptWave

type keptWave struct {
	// Each check is in one of these, by its name. They are read one by one, so that one of a later Lockstep is told from the rest.
	Checks map[string]json.RawMessage `json:"checks,omitempty"`
	Unkept map[string]reason          `json:"unkept,omitempty"`
	// Vars has the labels and vars that the kept ones use, by the author's names for the clusters.
	Vars map[string]probe.Vars `json:"vars,omitempty"`
}

// A reason says why a check needs its file.
type reason string

const (
	isCommand     reason = "command"
	hasCredential reason = "credential"
	readsSecrets  reason = "secrets"
	tooLarge      reason = "size"
	absent        reason = "absent"
	unreadable    reason = "unreadable"
)

var reasons = map[reason]string{
	isCommand:     "it is a command, which runs only in the file's folder",
	hasCredential: "it has a credential that does not come from ${env.NAME}, and the ledger keeps no such check",
	readsSecrets:  "it reads Secrets",
	tooLarge:      "the checks, with the labels and vars that they use, are more than the ledger keeps",
	absent:        "the ledger has not kept it, as an earlier Lockstep has written the revision",
	unreadable:    "what the ledger has of it is damaged, or is of a kind that this Lockstep does not know",
}

func (r reason) String() string { return cmp.Or(reasons[r], reasons[unreadable]) }

// Keep gives what a revision keeps of the checks of its waves, or nil if there are none.
func Keep(file *stackfile.File, waves []releases.Wave) releases.KeptChecks {
	all := kept{}
	for _, wave := range waves {
		if len(wave.Checks) > 0 {
			all[wave.Name] = keepWave(file, wave.Name)
		}
	}
	if len(all) == 0 {
		return nil
	} else if packed, fits := all.pack(); fits {
		return packed
	}
	for name, wave := range all {
		for check := range wave.Checks {
			wave.Unkept[check] = tooLarge
		}
		all[name] = keptWave{Unkept: wave.Unkept}
	}
	packed, _ := all.pack()
	return packed
}

func keepWave(file *stackfile.File, name string) keptWave {
	wave := keptWave{map[string]json.RawMessage{}, map[string]reason{}, map[string]probe.Vars{}}
	used := map[string]bool{}
	for _, check := range file.Checks[name] {
		definition := check.ForWorker()
		text, err := json.Marshal(definition)
		if why := unfit(definition); why != "" || err != nil {
			wave.Unkept[check.Name] = cmp.Or(why, unreadable)
			continue
		}
		wave.Checks[check.Name] = text
		for _, variable := range definition.Variables() {
			used[variable] = true
		}
	}
	for _, c := range file.Clusters {
		if file.WaveOf[c.Context] != name {
			continue
		}
		vars := varsOf(c)
		maps.DeleteFunc(vars, func(variable, _ string) bool { return !used[variable] })
		if len(vars) > 0 {
			wave.Vars[c.Context] = vars
		}
	}
	return wave
}

// unfit is asked when a check is read too, since anyone may have written the ledger.
func unfit(c probe.WaveCheck) reason {
	switch refused := c.Storable() != nil; {
	case c.Command != nil:
		// A program of that name on another machine, and without the folder, would be another check.
		return isCommand
	case refused && c.CEL != nil:
		return readsSecrets
	case refused:
		return hasCredential
	}
	return ""
}

func (k kept) pack() (_ []byte, fits bool) {
	plain, err := json.Marshal(k)
	if err != nil || len(plain) > maxPlain {
		return nil, false
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	// A buffer takes any write.
	_, _ = w.Write(plain)
	_ = w.Close()
	return packed.Bytes(), packed.Len() <= maxPacked
}

// unpack gives the reason that holds for all the checks, if there is one.
func unpack(packed releases.KeptChecks) (all kept, _ reason) {
	if len(packed) == 0 {
		return nil, absent
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, unreadable
	}
	plain, err := io.ReadAll(io.LimitReader(r, maxPlain+1))
	if err != nil || len(plain) > maxPlain || json.Unmarshal(plain, &all) != nil {
		return nil, unreadable
	}
	return all, ""
}

// definition takes no key that it does not know, as that may be a condition.
func (w keptWave) definition(name string) (c probe.WaveCheck, _ reason) {
	if why := w.Unkept[name]; why != "" {
		return c, why
	}
	decoder := json.NewDecoder(bytes.NewReader(w.Checks[name]))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&c) != nil || c.Name != name || !isSound(c) {
		return c, unreadable
	}
	return c, unfit(c)
}

func isSound(c probe.WaveCheck) bool {
	kinds := slices.DeleteFunc([]bool{c.Command != nil, c.HTTP != nil, c.Prometheus != nil, c.CEL != nil}, func(has bool) bool { return !has })
	switch {
	case len(kinds) != 1, intervalOf(c) <= 0, c.Timeout() <= 0:
		return false
	case c.Prometheus != nil:
		return c.Prometheus.Min != nil || c.Prometheus.Max != nil
	case c.CEL != nil:
		return health.CheckRule(c.CEL.Expression) == nil
	}
	return true
}

func intervalOf(c probe.WaveCheck) time.Duration {
	return time.Duration(c.IntervalMillis) * time.Millisecond
}

// A ledgerCheck has a definition, or else a reason.
type ledgerCheck struct {
	wave, name string
	definition probe.WaveCheck
	vars       map[string]probe.Vars
	why        reason
}

// toCome reads the checks that a rollout, which may be nil, has yet to pass.
func toCome(r *releases.Rollout) (checks []ledgerCheck) {
	if r == nil {
		return nil
	}
	all, why := unpack(r.Checks)
	for _, wave := range r.WavesToCome() {
		for _, name := range wave.Checks {
			c := ledgerCheck{wave: wave.Name, name: name, vars: all[wave.Name].Vars, why: why}
			if why == "" {
				c.definition, c.why = all[wave.Name].definition(name)
			}
			checks = append(checks, c)
		}
	}
	return checks
}

// lacksVariable reports a check that would fail for what the ledger has lost.
func (c ledgerCheck) lacksVariable(vars probe.Vars) bool {
	return slices.ContainsFunc(c.definition.Variables(), func(name string) bool {
		_, has := vars[name]
		return !has && probe.Known(name)
	})
}

// Unkept says why checks that are still to come need their file, by their waves and names. The rollout may be nil.
func Unkept(r *releases.Rollout) map[string]map[string]string {
	unkept := map[string]map[string]string{}
	for _, c := range toCome(r) {
		if c.why == "" {
			continue
		} else if unkept[c.wave] == nil {
			unkept[c.wave] = map[string]string{}
		}
		unkept[c.wave][c.name] = c.why.String()
	}
	return unkept
}
