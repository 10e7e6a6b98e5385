package explain

import (
	"fmt"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// maxListed bounds the names in one sentence.
const maxListed = 5

func listOf(names []string) string { return units.ListFirst(names, maxListed) }

// oneAndOthers writes "a", or "a (and 2 more nodes)".
func oneAndOthers(name string, total int) string {
	if total <= 1 {
		return name
	}
	return fmt.Sprintf("%s (and %s)", name, units.Count(total-1, "more node"))
}

func didYouMean(name string) string { return "; did you mean " + name + "?" }
