package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLineEscapesWhatATerminalWouldActOn(t *testing.T) {
	for in, want := range map[string]string{
		`a "b" é\c`:    `a "b" é\c`,
		"a\nb\x1b[2J":  `a\nb\x1b[2J`,
		"gpj.\u202exe": `gpj.\u202exe`,
		"\xff\ufffd":   `\xff` + "\ufffd",
	} {
		assert.Equal(t, want, Line(in))
		assert.Equal(t, want, Line(want))
	}
	assert.Equal(t, "a\n\\rb", Lines("a\n\rb"))
}

func TestCutKeepsWholeCharactersWithinTheLimit(t *testing.T) {
	assert.Equal(t, "short", Cut("short", 5))
	assert.Equal(t, "é...", Cut("éééé", 6))
	assert.Equal(t, "..", Cut("long", 2))
}
