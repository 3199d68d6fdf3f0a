package rounds

// Outcome is what follows a round. With neither Clean nor Blocked, State is the next round.
type Outcome struct {
	// State, after Blocked, is the round to begin with when trying again.
	State   State
	Clean   *Summary
	Blocked *Blocked
}

// Summary describes a finished scrub.
type Summary struct {
	Removed, Excluded int64
	// Zeroed is the size of a block device.
	Zeroed int64
	// Owners are what to give Start the next time.
	Owners []Identity
	// UIDs are the first 16 that passes ran as.
	UIDs []int64
}

// Blocked says why a scrub stopped.
type Blocked struct {
	Reason string `json:"reason"`
	// Retry means that the cause may pass by itself.
	Retry bool `json:"retry,omitempty"`
}

// Message explains the block on the named PV, and gives the next step.
func (b *Blocked) Message(pv string) string { return "pv/" + pv + " is blocked: " + b.Reason }

// Next decides from the termination messages of a round, in the order of its passes.
func Next(s State, _ Limits, _ []string) Outcome {
	return Outcome{State: s, Blocked: &Blocked{Reason: "BadReport"}}
}
