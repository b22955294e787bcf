package releases

import (
	"cmp"
	"reflect"
	"slices"
	"time"
)

// Setup is what a revision keeps of its file and its options, so that a process without them can carry it on or roll it back.
// Its checks are apart, as [KeptChecks], since anyone who reads a ledger gets this.
type Setup struct {
	// Waves are [Wave.Ungated], in their order.
	Waves    []Wave `json:"waves"`
	Tolerate int    `json:"tolerate,omitempty"`
	History  int    `json:"history,omitempty"`
	// Settings has each that some member has, once. A [Part] names its own by its place here.
	Settings []Settings `json:"settings"`
}

// Keep adds a member's settings to the change's setup, which the first call makes.
func (c *Change) Keep(member string, own Settings) {
	if c.Setup == nil {
		c.Setup, c.SettingsOf = &Setup{Tolerate: c.Tolerate, History: c.History}, map[string]int{}
		for _, wave := range c.Waves {
			c.Setup.Waves = append(c.Setup.Waves, wave.Ungated())
		}
	}
	at := slices.IndexFunc(c.Setup.Settings, func(s Settings) bool { return reflect.DeepEqual(s, own) })
	if at < 0 {
		at, c.Setup.Settings = len(c.Setup.Settings), append(c.Setup.Settings, own)
	}
	c.SettingsOf[member] = at
}

// Settings are the options of a change that a release may have for itself. Nil leaves one to the caller.
type Settings struct {
	Timeout *time.Duration `json:"timeoutNanoseconds,omitempty"`
	Grace   *time.Duration `json:"graceNanoseconds,omitempty"`
	// A Settle of 0 believes the first good verdict.
	Settle      *time.Duration `json:"settleNanoseconds,omitempty"`
	History     *int           `json:"history,omitempty"`
	Concurrency *int           `json:"concurrency,omitempty"`

	Adopt           *bool `json:"adopt,omitempty"`
	PruneFirst      *bool `json:"pruneFirst,omitempty"`
	NoHooks         *bool `json:"noHooks,omitempty"`
	Detach          *bool `json:"detach,omitempty"`
	AllowEmpty      *bool `json:"allowEmpty,omitempty"`
	CreateNamespace *bool `json:"createNamespace,omitempty"`
	// NamespaceMetadata is JSON with labels and annotations, or empty.
	NamespaceMetadata string `json:"namespaceMetadata,omitempty"`
}

// Over returns the settings, with those that they lack taken from base.
func (s Settings) Over(base Settings) Settings {
	return Settings{
		Timeout: cmp.Or(s.Timeout, base.Timeout), Grace: cmp.Or(s.Grace, base.Grace), Settle: cmp.Or(s.Settle, base.Settle),
		History: cmp.Or(s.History, base.History), Concurrency: cmp.Or(s.Concurrency, base.Concurrency),
		Adopt: cmp.Or(s.Adopt, base.Adopt), PruneFirst: cmp.Or(s.PruneFirst, base.PruneFirst), NoHooks: cmp.Or(s.NoHooks, base.NoHooks),
		Detach: cmp.Or(s.Detach, base.Detach), AllowEmpty: cmp.Or(s.AllowEmpty, base.AllowEmpty),
		CreateNamespace:   cmp.Or(s.CreateNamespace, base.CreateNamespace),
		NamespaceMetadata: cmp.Or(s.NamespaceMetadata, base.NamespaceMetadata),
	}
}
