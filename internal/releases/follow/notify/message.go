package notify

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/drift"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	typeDrift = "stack.drift"
	// maxObjects is how many a message lists, and maxNames how many of the fields and the managers of each.
	maxObjects, maxNames = 10, 5
	maxLine, maxCause    = 300, 2000
)

// verbs has the states that people are told of.
var verbs = map[following.State]string{
	following.Committed: "is live",
	following.Reverted:  "was reverted",
	following.Refused:   "was refused",
	following.Halted:    "has halted",
	following.Approval:  "needs an approval",
}

// A message is the generic webhook's body, in the shape of the hub's events. It does not change once it is queued.
type message struct {
	id        string
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      data      `json:"data"`
}

type data struct {
	Stack    string          `json:"stack"`
	State    following.State `json:"state,omitempty"`
	Commit   release.Commit  `json:"commit,omitzero"`
	Revision int             `json:"revision,omitempty"`
	Wave     string          `json:"wave,omitempty"`
	Cause    string          `json:"cause,omitempty"`
	// Count includes the objects that are not listed, and Unrepaired is how many of all need a person.
	Objects    []drifted `json:"objects,omitempty"`
	Count      int       `json:"count,omitempty"`
	Unrepaired int       `json:"unrepaired,omitempty"`
}

type drifted struct {
	State     drift.State `json:"state"`
	Cluster   string      `json:"cluster"`
	Namespace string      `json:"namespace"`
	Release   string      `json:"release"`
	Object    string      `json:"object"`
	Deleted   bool        `json:"deleted,omitempty"`
	Fields    []string    `json:"fields,omitempty"`
	Managers  []string    `json:"managers,omitempty"`
	Cause     string      `json:"cause,omitempty"`
}

func newMessage(kind string, d data) *message {
	return &message{"msg_" + rand.Text(), kind, time.Now().UTC(), d}
}

func ofCommit(e follow.Event) *message {
	if e.Again || verbs[e.State] == "" {
		return nil
	}
	commit := e.Commit
	commit.Author, commit.Subject = clip(commit.Author, maxLine), clip(commit.Subject, maxLine)
	return newMessage("commit."+string(e.State),
		data{Stack: e.Stack, State: e.State, Commit: commit, Revision: e.Revision, Wave: e.Wave, Cause: clip(e.Cause, maxCause)})
}

func (d *data) add(r drift.Report) {
	d.Count++
	if r.Open() {
		d.Unrepaired++
	}
	if len(d.Objects) < maxObjects {
		d.Objects = append(d.Objects,
			drifted{r.State, r.Cluster, r.Namespace, r.Release, r.Object, r.Deleted, few(r.Fields), few(r.Managers), clip(r.Cause, maxCause)})
	}
}

func few(names []string) (first []string) {
	for _, name := range names[:min(len(names), maxNames)] {
		first = append(first, clip(name, maxLine))
	}
	return first
}

func clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// title has nothing that a commit's author is free to word.
func (m *message) title() string {
	d := m.Data
	switch {
	case m.Type == typeDrift && d.Unrepaired == 0:
		return fmt.Sprintf("%s: drift in %s was repaired", d.Stack, prose.Plural(d.Count, "object"))
	case m.Type == typeDrift:
		return fmt.Sprintf("%s: drift in %s is not repaired", d.Stack, prose.Plural(d.Unrepaired, "object"))
	case d.Stack == "":
		return fmt.Sprintf("Commit %s %s", d.Commit.Short(), verbs[d.State])
	}
	return fmt.Sprintf("%s: commit %s %s", d.Stack, d.Commit.Short(), verbs[d.State])
}

// paragraphs are plain text, and none is empty.
func (m *message) paragraphs() (texts []string) {
	d := m.Data
	if m.Type == typeDrift {
		for _, o := range d.Objects {
			texts = append(texts, clip(o.String(), 2*maxLine))
		}
		if more := d.Count - len(d.Objects); more > 0 {
			texts = append(texts, fmt.Sprintf("And %d more; see lockstep drift.", more))
		}
		return texts
	}
	about := fmt.Sprintf("“%s” by %s", d.Commit.Subject, d.Commit.Author)
	if d.Revision != 0 {
		about += fmt.Sprint(", revision ", d.Revision)
	}
	texts = append(texts, about)
	if strings.TrimSpace(d.Cause) != "" {
		texts = append(texts, d.Cause)
	}
	if d.State == following.Approval {
		texts = append(texts, fmt.Sprintf("To approve it: lockstep approve --commit %s --wave %s", d.Commit.Short(), prose.ShellWord(d.Wave)))
	}
	return texts
}

func (o drifted) String() string {
	text := fmt.Sprintf("%s of %s@%s (%s): ", o.Object, o.Release, o.Cluster, o.State)
	if o.Deleted {
		text += "deleted"
	} else {
		text += "changed " + strings.Join(o.Fields, ", ")
	}
	if len(o.Managers) > 0 {
		text += " by " + strings.Join(o.Managers, ", ")
	}
	return strings.TrimSpace(text + ". " + o.Cause)
}
