package report

import (
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// WithUnread returns an answer's unknowns. If it has none though some kinds could not be read, it returns one
// that names those kinds, so that the answer is not safe even if nothing seemed to depend on them.
func WithUnread(unknown, kinds []string) []string {
	if len(unknown) > 0 || len(kinds) == 0 {
		return unknown
	}
	return []string{"not all " + units.List(kinds) + " were read"}
}

// NoteUnread applies [WithUnread] to a scenario's outcome, and corrects its verdict.
func NoteUnread(outcome *scenario.Outcome, kinds []string) {
	outcome.Unknown = WithUnread(outcome.Unknown, kinds)
	if outcome.Verdict == scenario.Safe && len(outcome.Unknown) > 0 {
		outcome.Verdict = scenario.Unknown
	}
}
