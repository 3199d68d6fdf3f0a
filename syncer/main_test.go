package syncer

import (
	"flag"
	"testing"
)

// The properties get the same inputs on every run, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}
