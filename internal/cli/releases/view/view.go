// Package view prints what deploy returns: as text, as Markdown, or in the JSON shapes that are documented for one cluster, for a
// fleet and for a stack. It also shows progress, and gives the commands to run next. It decides nothing about a release.
package view

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// Printer prints the results of one deployment.
type Printer struct {
	*command.Env
	// Deployment may be nil for a list.
	Deployment *deploy.Deployment
	// Full cuts nothing short, and Yes asks no question.
	Full, HideNotes, Yes bool
	// GuardsRemoval makes a change that would uninstall some of a stack's releases need a yes, even when nobody can be asked.
	GuardsRemoval bool
	// MayDisown says that the command has --disown.
	MayDisown bool
	// TakesOver says that the change is a takeover's last step, whose failure does not undo the others.
	TakesOver bool
	// Room, if set, is about how many bytes a stack's Markdown may have.
	Room int

	// fleet is that of the result that is being printed.
	fleet *deploy.Fleet
	// follower is nil unless the stack is known to have one.
	follower *inventory.Follower
}

// subject starts most JSON results.
type subject struct {
	Release   string `json:"release,omitempty"`
	Stack     string `json:"stack,omitempty"`
	Namespace string `json:"namespace"`
}

func (p *Printer) subject() subject {
	if p.isStack() {
		return subject{Stack: p.Deployment.Name, Namespace: p.Deployment.Namespace}
	}
	return subject{Release: p.Deployment.Name, Namespace: p.Deployment.Namespace}
}

func (p *Printer) isStack() bool { return p.Deployment.Stack != nil }

// revision gives "fleet revision 4" or "stack revision 4".
func (p *Printer) revision(number int) string {
	if p.isStack() {
		return fmt.Sprint("stack revision ", number)
	}
	return fmt.Sprint("fleet revision ", number)
}

// names is how many clusters a line names.
func (p *Printer) names() int {
	if p.Full {
		return math.MaxInt
	}
	return command.FewNames
}

// fewNotes is how many of the clusters' notes are shown.
const fewNotes = 3

func few(names []string) string { return prose.Names(names, command.FewNames) }

// Alike returns the distinct values that members have, each with the clusters that share it.
func Alike[M, V any](members []M, of func(M) (cluster string, _ V)) iter.Seq2[V, []string] {
	var shared command.SharedText
	var values []V
	for _, m := range members {
		cluster, value := of(m)
		key, _ := json.Marshal(value)
		if shared.Add(cluster, string(key)) {
			values = append(values, value)
		}
	}
	return func(yield func(V, []string) bool) {
		for i, value := range values {
			if !yield(value, shared.Clusters[shared.Texts[i]]) {
				return
			}
		}
	}
}

// sharedLines gives each text after the members that share it.
func (p *Printer) sharedLines(shared command.SharedText) []string {
	lines := make([]string, len(shared.Texts))
	for i, text := range shared.Texts {
		lines[i] = p.who(shared.Clusters[text]) + ": " + text
	}
	return lines
}

// firstLines keeps a large fleet's remarks readable.
func (p *Printer) firstLines(shared command.SharedText) []string {
	shared.Texts = shared.Texts[:min(len(shared.Texts), maxLeftovers)]
	return p.sharedLines(shared)
}

func (p *Printer) caution(lines []string) {
	for _, line := range lines {
		p.Out.Line(term.Yellow, "%s", line)
	}
}
