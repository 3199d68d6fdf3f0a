package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pvkeeper/pvkeeper/internal/schedule"
)

func TestNext(t *testing.T) {
	const friday = "2026-01-02T12:00:00Z"
	for name, tc := range map[string]struct {
		spec, zone, after string
		want              []string
	}{
		"steps":                {"*/15 * * * *", "", friday, []string{"2026-01-02T12:15:00Z", "2026-01-02T12:30:00Z"}},
		"7 is Sunday":          {"0 0 * * 7", "", friday, []string{"2026-01-04T00:00:00Z", "2026-01-11T00:00:00Z"}},
		"a range may end at 7": {"0 0 * * 5-7/2", "", friday, []string{"2026-01-04T00:00:00Z", "2026-01-09T00:00:00Z"}},
		"or at Sunday":         {"0 0 * * Sat-SUN", "", friday, []string{"2026-01-03T00:00:00Z", "2026-01-04T00:00:00Z", "2026-01-10T00:00:00Z"}},
		"whole names and tabs": {" 0\t0 * March Monday ", "", friday, []string{"2026-03-02T00:00:00Z"}},
		"either day field":     {"0 0 6 * mon", "", friday, []string{"2026-01-05T00:00:00Z", "2026-01-06T00:00:00Z"}},
		"both, after a star":   {"0 0 */2 * mon", "", friday, []string{"2026-01-05T00:00:00Z", "2026-01-19T00:00:00Z"}},
		"a descriptor":         {"@Daily", "Asia/Tokyo", friday, []string{"2026-01-03T00:00:00+09:00"}},
		"an interval":          {"@every 10s", "", friday, []string{"2026-01-02T12:00:10Z", "2026-01-02T12:00:20Z"}},
		"an inline zone":       {"CRON_TZ=Asia/Kolkata 0 9 * * *", "", friday, []string{"2026-01-03T09:00:00+05:30"}},
		"eight years away":     {"0 0 29 2 *", "", "2096-03-01T00:00:00Z", []string{"2104-02-29T00:00:00Z"}},
		"a skipped time runs as the clocks jump": {"30 2 * * *", "America/New_York", "2026-03-07T12:00:00Z",
			[]string{"2026-03-08T03:00:00-04:00", "2026-03-09T02:30:00-04:00"}},
		"a repeated time runs once": {"30 1 * * *", "America/New_York", "2026-10-31T12:00:00Z",
			[]string{"2026-11-01T01:30:00-04:00", "2026-11-02T01:30:00-05:00"}},
		"and not again when asked in between": {"30 1 * * *", "America/New_York", "2026-11-01T01:10:00-05:00",
			[]string{"2026-11-02T01:30:00-05:00"}},
		"an hourly schedule has no gap": {"10 * * * *", "America/New_York", "2026-11-01T00:30:00-04:00",
			[]string{"2026-11-01T01:10:00-04:00", "2026-11-01T01:10:00-05:00", "2026-11-01T02:10:00-05:00"}},
		"a skipped midnight": {"@midnight", "America/Santiago", "2026-09-05T12:00:00Z",
			[]string{"2026-09-06T01:00:00-03:00", "2026-09-07T00:00:00-03:00"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := schedule.Parse(tc.spec, tc.zone)
			require.NoError(t, err)
			now := instant(t, tc.after)
			for _, want := range tc.want {
				now = s.Next(now)
				require.Equal(t, instant(t, want), now)
			}
		})
	}
}

func instant(t *testing.T, s string) time.Time {
	parsed, err := time.Parse(time.RFC3339, s)
	require.NoError(t, err)
	return parsed.UTC()
}

var refusals = []struct{ spec, zone, want string }{
	{"", "", "five fields"},
	{"CRON_TZ=UTC", "", "five fields"},
	{"0 0 0 * * *", "", "five fields"},
	{"0 0 30 2 *", "", "never run"},
	{", * * * *", "", "empty item"},
	{"60 * * * *", "", "above maximum"},
	{"* * * * 8", "", "above maximum"},
	{"* * * * 5-7/0", "", "above maximum"},
	{"@every 0s", "", "shortest interval is 10s"},
	{"@every day", "", "takes a duration"},
	{"@reboot", "", "unrecognized descriptor"},
	{"@daily", "Mars/Olympus", "unknown time zone"},
	{"@daily", "Local", "unknown time zone"},
	{"TZ=UTC @daily", "Asia/Tokyo", "give it once"},
}

func TestParseRefuses(t *testing.T) {
	for _, tc := range refusals {
		_, err := schedule.Parse(tc.spec, tc.zone)
		require.ErrorContains(t, err, tc.want, tc.spec)
	}
}

func FuzzParse(f *testing.F) {
	for _, tc := range refusals {
		f.Add(tc.spec, tc.zone, uint32(0))
	}
	f.Add("*/5 1-3 * jan-dec fri-7", "Australia/Lord_Howe", uint32(1775314800))
	f.Add("0 0 29 2 */7", "", uint32(1775314800))
	f.Add("@every 1h", "", uint32(1))
	f.Fuzz(func(t *testing.T, spec, zone string, seconds uint32) {
		if s, err := schedule.Parse(spec, zone); err == nil {
			after := time.Unix(int64(seconds), 0)
			require.True(t, s.Next(after).After(after))
		}
	})
}
