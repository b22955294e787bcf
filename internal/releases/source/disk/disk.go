// Package disk lets a source be read on one machine and rendered on another. The first records
// what the source reads. The second has only that record, in memory, and so can read nothing of its own.
//
// It imports none of the packages that render.
package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// A Disk is what a source is read from. Nil is this machine's, unrecorded. It is safe for concurrent use.
type Disk struct {
	replays bool
	mutex   sync.Mutex
	items   map[string][]byte
}

// Own is nil.
var Own *Disk

// An Item is a part of a record.
type Item struct {
	Name string
	Data []byte
}

// Record returns this machine's disk, which keeps all that it has answered.
func Record() *Disk { return &Disk{items: map[string][]byte{}} }

// Replay returns a disk that has only the items. They may have been made up.
func Replay(items []Item) *Disk {
	d := &Disk{replays: true, items: map[string][]byte{}}
	for _, item := range items {
		d.items[item.Name] = item.Data
	}
	return d
}

// Replays reports a disk that [Replay] has made.
func (d *Disk) Replays() bool { return d != nil && d.replays }

// Items returns the record, in the order of its names.
func (d *Disk) Items() (items []Item) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, name := range slices.Sorted(maps.Keys(d.items)) {
		items = append(items, Item{name, d.items[name]})
	}
	return items
}

func (d *Disk) get(name string) (data []byte, found bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	data, found = d.items[name]
	return data, found
}

func (d *Disk) put(name string, data []byte) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.items[name] = data
}

var (
	errNotSent = errors.New("it was not sent to the worker; write its name without variables or encryption")
	errDamaged = errors.New("what was sent of it is damaged")
)

// Ask returns what read gives, or gave on the machine that made the record. The question must tell it from all other reads.
func (d *Disk) Ask(question string, read func() ([]byte, error)) ([]byte, error) {
	if d == nil {
		return read()
	}
	if data, found := d.get("answer " + question); found {
		return bytes.Clone(data), nil
	}
	if d.replays {
		return nil, d.failureOf(question)
	}
	data, err := read()
	if err != nil {
		faults, _ := errors.AsType[textfile.Faults](err)
		text, _ := json.Marshal(failure{err.Error(), errors.Is(err, fs.ErrNotExist), remedy.In(err), faults})
		d.put("failure "+question, text)
		return nil, err
	}
	d.put("answer "+question, data)
	return bytes.Clone(data), nil
}

// Value is [Disk.Ask] for what JSON can hold.
func Value[T any](d *Disk, question string, read func() (T, error)) (value T, _ error) {
	if d == nil {
		return read()
	}
	data, err := d.Ask(question, func() ([]byte, error) {
		value, err := read()
		if err != nil {
			return nil, err
		}
		return json.Marshal(value)
	})
	if err == nil && json.Unmarshal(data, &value) != nil {
		err = errDamaged
	}
	return value, err
}

func (d *Disk) failureOf(question string) error {
	text, found := d.get("failure " + question)
	if !found {
		return errNotSent
	}
	var f failure
	if json.Unmarshal(text, &f) != nil || strings.TrimSpace(f.Text) == "" {
		return errDamaged
	}
	return f
}

// A failure is an error with all that its readers ask of it.
type failure struct {
	Text    string
	Missing bool            `json:",omitempty"`
	Advice  []remedy.Remedy `json:",omitempty"`
	Faults  textfile.Faults `json:",omitempty"`
}

func (f failure) Error() string             { return f.Text }
func (f failure) Remedies() []remedy.Remedy { return f.Advice }

func (f failure) Unwrap() error {
	if len(f.Faults) > 0 {
		return f.Faults
	} else if f.Missing {
		return fs.ErrNotExist
	}
	return nil
}
