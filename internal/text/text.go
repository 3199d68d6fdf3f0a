// Package text makes strings that others chose safe to show.
package text

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Line escapes whatever a terminal or a log reader would act on: control
// characters, direction overrides and invalid UTF-8. It is idempotent.
func Line(s string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		if !strconv.IsPrint(r) || r == utf8.RuneError && size == 1 {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		s = s[size:]
	}
	return b.String()
}

// Lines is Line for a message of our own that spans several lines.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Cut shortens s to at most limit bytes, between characters, and marks the cut.
func Cut(s string, limit int) string {
	const mark = "..."
	if len(s) <= limit {
		return s
	}
	end := max(limit-len(mark), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark[:min(limit, len(mark))]
}

// Count spells out an amount: "1 entry", "2 entries".
func Count[N int | int32 | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.FormatInt(int64(n), 10) + " " + many
}
