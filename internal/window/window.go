// Package window says when something is allowed to start: on which days of the
// week, and between which times on the clocks of a zone.
//
// A window is open whenever those clocks show a time inside it. So the times
// that daylight saving skips never count, and those it repeats count twice.
//
// It imports only the standard library.
package window

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Containers and Windows often have no zone files.
)

const day = 24 * time.Hour

// Window is a span of the day that comes back every week.
type Window struct {
	// Days holds names, such as mon or monday, and ranges, such as mon-fri or
	// sat-mon. None means every day.
	Days []string `json:"days,omitempty"`
	// From is the first moment inside, as HH:MM or HH:MM:SS.
	From string `json:"from"`
	// To is the first moment outside, and may be 24:00. If it is before From,
	// the window runs over midnight and belongs to the day on which it starts.
	To string `json:"to"`
	// Zone is an IANA name. The default is UTC, so that every machine that
	// carries a change on reads the window alike.
	Zone string `json:"zone,omitempty"`
}

// Validate says what is wrong with a window. Several faults are joined as by
// [errors.Join].
func (w Window) Validate() error {
	_, err := w.parse()
	return err
}

// String returns text such as "mon-thu 09:00-16:00 Europe/Berlin".
func (w Window) String() string {
	days, zone := strings.Join(w.Days, ","), w.Zone
	if days == "" {
		days = "daily"
	}
	if zone == "" {
		zone = "UTC"
	}
	return fmt.Sprintf("%s %s-%s %s", days, w.From, w.To, zone)
}

func (w Window) parse() (span, error) {
	var s span
	var errs []error
	for _, text := range w.Days {
		first, last, err := parseDays(text)
		errs = append(errs, err)
		for s.days[first] = true; first != last; s.days[first] = true {
			first = (first + 1) % 7
		}
	}
	for i := range s.days {
		s.days[i] = s.days[i] || len(w.Days) == 0
	}
	var fromErr, toErr, zoneErr error
	s.from, fromErr = parseClock("from", w.From)
	s.to, toErr = parseClock("to", w.To)
	s.zone, zoneErr = loadZone(w.Zone)
	switch {
	case s.from == day:
		fromErr = errors.New(`from is 24:00, where a day ends; write "00:00" and name the next day`)
	case fromErr == nil && toErr == nil && s.from == s.to:
		toErr = fmt.Errorf(`from and to are both %s, which could mean never or always; for a whole day, write from "00:00" to "24:00"`, w.From)
	}
	return s, errors.Join(append(errs, fromErr, toErr, zoneErr)...)
}

func parseDays(text string) (first, last time.Weekday, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstKnown := parseDay(from)
	last, lastKnown := parseDay(to)
	if !firstKnown || !lastKnown {
		return 0, 0, fmt.Errorf("%q is not a day; write mon, tue, wed, thu, fri, sat, sun, or a range such as mon-fri", text)
	}
	return first, last, nil
}

func parseDay(text string) (time.Weekday, bool) {
	text = strings.TrimSpace(text)
	for d := range time.Weekday(7) {
		if name := d.String(); strings.EqualFold(text, name) || strings.EqualFold(text, name[:3]) {
			return d, true
		}
	}
	return 0, false
}

var clockForm = regexp.MustCompile(`^(\d?\d):([0-5]\d)(?::([0-5]\d))?$`)

func parseClock(field, text string) (time.Duration, error) {
	if text == "" {
		return 0, fmt.Errorf(`%s is missing; give a time of day, such as "09:00"`, field)
	}
	if parts := clockForm.FindStringSubmatch(text); parts != nil {
		var clock time.Duration
		for i, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
			n, _ := strconv.Atoi(parts[i+1]) // Absent seconds are 0.
			clock += time.Duration(n) * unit
		}
		if clock <= day {
			return clock, nil
		}
	}
	return 0, fmt.Errorf(`%s is %q, not a time of day; write HH:MM or HH:MM:SS on a 24-hour clock, such as "16:30"`, field, text)
}

// zones saves reading a file each time that a schedule is asked.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	// The second is a link that some systems keep among their zone files.
	if strings.EqualFold(name, "Local") || strings.EqualFold(name, "localtime") {
		return nil, fmt.Errorf("zone %q differs from machine to machine; give an IANA name, such as Europe/Berlin", name)
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("zone %q is unknown; give an IANA name, such as Europe/Berlin or UTC", name)
	}
	zones.Store(name, zone)
	return zone, nil
}
