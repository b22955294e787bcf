package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lockstep-fleet/lockstep/internal/fleet"
)

// boardFixture is a rollout to clusters c0, c1 and so on, in waves w0, w1 and so on.
type boardFixture struct {
	*board
	t   *testing.T
	now time.Time
}

func newBoardFixture(t *testing.T, prefix string, sizes ...int) boardFixture {
	b, revision := &board{clusters: map[string]*boardCluster{}}, &fleet.Revision{Number: 7, Rollout: &fleet.Rollout{}}
	for i, size := range sizes {
		wave := fleet.Wave{Name: fmt.Sprint("w", i)}
		revision.Rollout.Waves = append(revision.Rollout.Waves, wave)
		for range size {
			name := fmt.Sprint(prefix, "c", len(b.clusters))
			b.clusters[name] = &boardCluster{name: name, state: func() fleet.State { return fleet.State{ID: name} }}
			revision.Parts = append(revision.Parts, fleet.Part{ID: name, Name: name, Wave: wave.Name})
		}
	}
	b.apply(fleet.Event{Kind: fleet.EventRunning, Revision: revision})
	return boardFixture{b, t, time.Now()}
}

func (f boardFixture) each(kind fleet.EventKind, from, to int) {
	for i := from; i < to; i++ {
		f.apply(fleet.Event{Kind: kind, Cluster: fmt.Sprint("c", i), Text: "no room"})
	}
}

func (f boardFixture) shows(columns, rows int, want string) {
	f.t.Helper()
	got := ""
	for _, line := range f.lines('*', f.now, columns, rows) {
		got += "\n" + strings.TrimRight(line.Text, " ")
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("in %d columns and %d rows (-want +got):\n%s", columns, rows, diff)
	}
}

func TestBoard_AHundredClusters(t *testing.T) {
	f := newBoardFixture(t, "", 4, 96)
	f.apply(fleet.Event{Kind: fleet.EventWave, Wave: "w0"})
	f.each(fleet.EventStaged, 0, 4)
	f.apply(fleet.Event{Kind: fleet.EventSoaking, Wave: "w0", Until: f.now.Add(5 * time.Minute)})
	f.shows(79, 23, `
* Fleet revision 7
  w0     ████████████████████   4/4  soaking, 5m0s left
  w1     ░░░░░░░░░░░░░░░░░░░░  0/96`)
	f.shows(39, 23, `
* Fleet revision 7
  w0       4/4  soaking, 5m0s left
  w1      0/96`)

	// The one that fails is the last, and those that are busy must not crowd it out.
	f.apply(fleet.Event{Kind: fleet.EventPassed, Wave: "w0"})
	f.apply(fleet.Event{Kind: fleet.EventWave, Wave: "w1"})
	f.each(fleet.EventStaging, 4, 100)
	f.each(fleet.EventStaged, 4, 52)
	f.each(fleet.EventFailed, 99, 100)
	f.shows(79, 7, `
* Fleet revision 7
  w0     ████████████████████   4/4  passed
  w1     ██████████░░░░░░░░░░ 48/96  applying
    c52  starting
    c53  starting
    c99  failed: no room
  and 45 more, busy or in trouble`)
	if got := len(f.lines('*', f.now, 79, 60)); got != 3+boardRows {
		t.Errorf("on a tall screen there are %d lines", got)
	}

	// Nothing more is heard of c0.
	f.apply(fleet.Event{Kind: fleet.EventDecided, Revision: &fleet.Revision{Number: 7, Status: fleet.StatusAborted}})
	f.each(fleet.EventReverting, 1, 100)
	f.clusters["c99"].reverted = 2
	f.each(fleet.EventReverted, 1, 100)
	f.end()
	f.shows(79, 23, `
  w0     ░░░░░░░░░░░░░░░░░░░░   0/4  aborted
    c0   owes its revert
  w1     ░░░░░░░░░░░░░░░░░░░░  0/96  failed
    c99  failed; reverted 2 changes`)
}

func TestBoard_KeepsTheWaveAtWorkInView(t *testing.T) {
	f := newBoardFixture(t, "", 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)
	for i := range 8 {
		f.each(fleet.EventStaged, i, i+1)
		f.apply(fleet.Event{Kind: fleet.EventPassed, Wave: fmt.Sprint("w", i)})
	}
	f.apply(fleet.Event{Kind: fleet.EventWave, Wave: "w8"})
	f.each(fleet.EventStaging, 8, 9)
	f.shows(30, 7, `
* Fleet revision 7
  w7    1/1  passed
  w8    0/1  applying
    c8  starting
  w9    0/1`)
	f.end()
	f.shows(30, 2, `
  w8    0/1  stopped`)
}

func TestBoard_LongNamesKeepTheirEnds(t *testing.T) {
	newBoardFixture(t, "arn:aws:eks:eu-west-1:123456789012:cluster/", 2).shows(39, 23, `
* Fleet revision 7
  w0               0/2
    …2:cluster/c0  waiting
    …2:cluster/c1  waiting`)
}
