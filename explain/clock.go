package explain

import (
	"time"
)

// clock answers questions about the time, and remembers for how long its answers hold.
type clock struct {
	now time.Time
	// validUntil is the first time at which some answer would differ, or zero if none would.
	validUntil time.Time
}

// newClock takes the zero time for the present.
func newClock(now time.Time) *clock {
	if now.IsZero() {
		now = time.Now()
	}
	return &clock{now: now}
}

// hasPassed reports whether more than a period has gone by since start.
func (c *clock) hasPassed(period time.Duration, start time.Time) bool {
	end := start.Add(period)
	if c.now.After(end) {
		return true
	}
	if c.validUntil.IsZero() || end.Before(c.validUntil) {
		c.validUntil = end
	}
	return false
}
