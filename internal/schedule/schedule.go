// Package schedule says when a cron expression is next due.
package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is a parsed expression. Its zero value is never due.
type Schedule struct {
	every time.Duration
	// fields is matched against the wall clock written as UTC, which hides
	// daylight saving from the library: it would skip 02:30 and repeat 01:30.
	fields *cron.SpecSchedule
	zone   *time.Location
}

// Next returns the first tick that is later than after. A time of day that
// daylight saving skips is due as the clocks jump, and one that it repeats is
// due the first time. "@every" counts from after.
func (s Schedule) Next(after time.Time) time.Time {
	if s.every > 0 {
		return after.Add(s.every)
	}
	if s.fields == nil {
		return time.Time{}
	}
	next := s.nextOnWallClock(after)
	if repeat, ok := s.nextInRepeatedHour(after); ok && repeat.Before(next) {
		next = repeat
	}
	return next.In(after.Location())
}

func (s Schedule) nextOnWallClock(after time.Time) time.Time {
	wall := after.UTC().Add(s.offset(after))
	for {
		if wall = s.nextMatch(wall); wall.IsZero() {
			return wall
		}
		if next := s.firstInstant(wall); next.After(after) {
			return next
		}
	}
}

// nextInRepeatedHour keeps a schedule that names no hour going while the clocks repeat one, as cron does.
func (s Schedule) nextInRepeatedHour(after time.Time) (time.Time, bool) {
	const allHours = 1<<24 - 1
	if s.fields.Hour&allHours != allHours {
		return time.Time{}, false
	}
	offset := s.offset(after.Add(2 * time.Hour))
	next := s.nextMatch(after.UTC().Add(offset)).Add(-offset)
	return next, s.offset(next) == offset
}

// nextMatch outlasts the library, which gives up after five years: a Sunday 29 February can be forty away.
func (s Schedule) nextMatch(wall time.Time) time.Time {
	for years := 0; years <= 40; years += 5 {
		if next := s.fields.Next(wall.AddDate(years, 0, 0)); !next.IsZero() {
			return next
		}
	}
	return time.Time{}
}

// firstInstant is when the zone's clocks first show wall, or jump over it.
func (s Schedule) firstInstant(wall time.Time) time.Time {
	const day = 24 * time.Hour
	before, after := s.offset(wall.Add(-day)), s.offset(wall.Add(day))
	for _, offset := range []time.Duration{before, after} {
		if t := wall.Add(-offset); s.offset(t) == offset {
			return t
		}
	}
	jump, _ := wall.Add(-before).In(s.zone).ZoneBounds()
	return jump
}

func (s Schedule) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}
