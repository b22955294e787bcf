package window

import (
	"strings"
	"time"
)

// Schedule is open while any of its windows is. An empty one is always open.
// A window that is not valid never opens.
type Schedule []Window

// Open reports whether t is inside the schedule.
func (s Schedule) Open(t time.Time) bool {
	for _, w := range s {
		if span, err := w.parse(); err == nil && span.open(t) {
			return true
		}
	}
	return len(s) == 0
}

// Next returns the first moment from t on at which the schedule is open, in
// t's location. It is the zero time if none of the windows is valid.
func (s Schedule) Next(t time.Time) time.Time {
	if len(s) == 0 {
		return t
	}
	var first time.Time
	for _, w := range s {
		if span, err := w.parse(); err == nil {
			if next := span.next(t); first.IsZero() || next.Before(first) {
				first = next
			}
		}
	}
	return first
}

// String lists the windows, or returns "always".
func (s Schedule) String() string {
	if len(s) == 0 {
		return "always"
	}
	parts := make([]string, len(s))
	for i, w := range s {
		parts[i] = w.String()
	}
	return strings.Join(parts, " or ")
}

// A span is a valid Window, parsed.
type span struct {
	days     [7]bool
	from, to time.Duration
	zone     *time.Location
}

// clock returns what the zone's calendars and clocks show at t.
func (s span) clock(t time.Time) (time.Weekday, time.Duration) {
	t = t.In(s.zone)
	hour, minute, second := t.Clock()
	return t.Weekday(), time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(t.Nanosecond())
}

func (s span) open(t time.Time) bool {
	today, now := s.clock(t)
	if s.from < s.to {
		return s.days[today] && s.from <= now && now < s.to
	}
	return s.days[today] && s.from <= now || s.days[(today+6)%7] && now < s.to
}

// next steps from one moment at which the span could open to the following
// one: its start by the clocks as they are set now, or a resetting of them.
// time.Date would not do, as it picks either side of a gap or a repeat.
func (s span) next(t time.Time) time.Time {
	for !s.open(t) {
		_, now := s.clock(t)
		step := s.from - now
		if step <= 0 {
			step += day
		}
		if _, reset := t.In(s.zone).ZoneBounds(); reset.After(t) {
			step = min(step, reset.Sub(t))
		}
		t = t.Add(step)
	}
	return t
}
