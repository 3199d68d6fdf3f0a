package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"
)

const shortestInterval = 10 * time.Second

// Parse reads five crontab fields, a descriptor such as "@hourly", or "@every
// DURATION", each optionally after "CRON_TZ=ZONE". The default zone is UTC.
func Parse(spec, timeZone string) (Schedule, error) {
	s, err := parse(strings.Fields(spec), timeZone)
	if err != nil {
		return Schedule{}, fmt.Errorf("schedule %q: %w", spec, err)
	}
	return s, nil
}

func parse(words []string, timeZone string) (Schedule, error) {
	zone, words, err := cutZone(words, timeZone)
	if err != nil {
		return Schedule{}, err
	}
	if len(words) > 0 && strings.EqualFold(words[0], "@every") {
		return parseInterval(strings.Join(words[1:], ""))
	}
	fields, err := parseFields(words)
	if err != nil {
		return Schedule{}, err
	}
	s := Schedule{fields: fields, zone: zone}
	if s.nextMatch(time.Unix(0, 0).UTC()).IsZero() {
		return Schedule{}, errors.New("no such date exists, so it would never run")
	}
	return s, nil
}

func cutZone(words []string, name string) (*time.Location, []string, error) {
	if len(words) > 0 {
		if inline, ok := strings.CutPrefix(strings.TrimPrefix(words[0], "CRON_"), "TZ="); ok {
			if name != "" && name != inline {
				return nil, nil, fmt.Errorf("the time zone is both %q and %q; give it once", inline, name)
			}
			name, words = inline, words[1:]
		}
	}
	zone, err := time.LoadLocation(cmp.Or(name, "UTC"))
	if err != nil || zone == time.Local {
		return nil, nil, fmt.Errorf("unknown time zone %q; use a name such as Europe/Paris", name)
	}
	return zone, words, nil
}

func parseInterval(duration string) (Schedule, error) {
	every, err := time.ParseDuration(duration)
	if err != nil {
		return Schedule{}, errors.New("@every takes a duration such as 30s, 15m or 24h")
	}
	if every < shortestInterval {
		return Schedule{}, fmt.Errorf("the shortest interval is %s", shortestInterval)
	}
	return Schedule{every: every}, nil
}

func parseFields(words []string) (*cron.SpecSchedule, error) {
	line := strings.ToLower(strings.Join(words, " "))
	fields := strings.Fields(line)
	switch {
	case len(fields) == 1 && line[0] == '@':
		return parseStandard(line)
	case len(fields) != 5:
		return nil, errors.New(`use five fields (minute, hour, day, month, weekday), a descriptor such as "@hourly", or "@every 5m"`)
	}
	for _, field := range fields {
		if strings.Contains(","+field+",", ",,") {
			return nil, fmt.Errorf("the list %q has an empty item", field)
		}
	}
	fields[3] = shortenNames(fields[3])
	fields[4] = foldSunday(shortenNames(fields[4]))
	spec, err := parseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	// In crontab a day must match both day fields when either starts with a star, "*/2" included.
	if fields[2][0] == '*' || fields[4][0] == '*' {
		const libraryStar = 1 << 63
		spec.Dom |= libraryStar
	}
	return spec, nil
}

// parseStandard names a zone itself, since the library panics on some ways to write one.
func parseStandard(line string) (*cron.SpecSchedule, error) {
	parsed, err := cron.ParseStandard("TZ=UTC " + line)
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("not a crontab line")
	}
	return spec, nil
}

// shortenNames turns "monday" into "mon" and "january" into "jan".
var shortenNames = func() func(string) string {
	var pairs []string
	for i := range 12 {
		for _, name := range []string{time.Month(i + 1).String(), time.Weekday(i % 7).String()} {
			name = strings.ToLower(name)
			pairs = append(pairs, name, name[:3])
		}
	}
	return strings.NewReplacer(pairs...).Replace
}()

// foldSunday respells the weekdays that crontab allows and the library does not: 7, 5-7, fri-sun.
func foldSunday(field string) string {
	items := strings.Split(field, ",")
	for i, item := range items {
		if days := daysUpToSunday(item); days != nil {
			items[i] = strings.Join(days, ",")
		}
	}
	return strings.Join(items, ",")
}

// daysUpToSunday lists the days of an item that ends at day 7, and is nil for any other.
func daysUpToSunday(item string) []string {
	span, stride, hasStride := strings.Cut(item, "/")
	from, to, isRange := strings.Cut(span, "-")
	if !isRange {
		to = from
	}
	first, last := weekday(from), weekday(to)
	if last == 0 && first > 0 {
		last = 7
	}
	step, err := strconv.ParseUint(cmp.Or(stride, "1"), 10, 8)
	if first < 0 || last != 7 || err != nil || step == 0 || hasStride && stride == "" {
		return nil
	}
	var days []string
	for day := first; day <= last; day += int(step) {
		days = append(days, strconv.Itoa(day%7))
	}
	return days
}

func weekday(word string) int {
	for day := range 8 {
		if strings.TrimPrefix(word, "0") == strconv.Itoa(day) || word == strconv.Itoa(day) ||
			strings.EqualFold(word, time.Weekday(day % 7).String()[:3]) {
			return day
		}
	}
	return -1
}
