package monitor

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	maxLabelValues = 32
	// labelValueLife is how long a value keeps its place after it was last wanted.
	labelValueLife = time.Hour
)

// labelValues bounds the values of a label that come from a cluster. A limit on each
// scrape would not do: Prometheus also pays for every series that has come and gone.
// The zero value is ready, and safe for concurrent use.
type labelValues struct {
	mu         sync.Mutex
	lastWanted map[string]time.Time
}

// admit gives the free places to the heaviest of the wanted values, and returns all values that have a place.
func (l *labelValues) admit(weights map[string]int, now time.Time) sets.Set[string] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastWanted == nil {
		l.lastWanted = map[string]time.Time{}
	}
	maps.DeleteFunc(l.lastWanted, func(value string, at time.Time) bool { return weights[value] == 0 && now.Sub(at) > labelValueLife })
	heaviestFirst := func(a, b string) int { return cmp.Or(weights[b]-weights[a], cmp.Compare(a, b)) }
	for _, value := range slices.SortedFunc(maps.Keys(weights), heaviestFirst) {
		if _, hasPlace := l.lastWanted[value]; hasPlace || len(l.lastWanted) < maxLabelValues {
			l.lastWanted[value] = now
		}
	}
	return sets.KeySet(l.lastWanted)
}
