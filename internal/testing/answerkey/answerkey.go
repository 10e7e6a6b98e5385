// Package answerkey judges what explain and plan say of a state that was staged beside a real autoscaler or queue.
// The end-to-end tests save each such state with its key, so that it can be judged again without them.
package answerkey

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/unschedwatch/unschedwatch/explain"
)

// Workload is the name of the one that a key is about.
const Workload = "app"

// Key is the right answer for a state.
type Key struct {
	// Later is how long after the snapshot the state is judged, for a fault that takes minutes to show.
	Later time.Duration `json:"later,omitempty"`
	// State is the autoscaler's, and Action one of the first fix's.
	State  explain.AutoscalerState `json:"state,omitempty"`
	Action explain.Action          `json:"action"`
	// Says and SaysNot are patterns for the text of explain.
	Says    []string `json:"says,omitempty"`
	SaysNot []string `json:"saysNot,omitempty"`
	// Coming and Add count the nodes of the plan.
	Coming int `json:"coming"`
	Add    int `json:"add"`
}

// Run returns what the command prints for some arguments.
type Run func(args ...string) string

// ExplainMisses returns what explain gets wrong.
func (k Key) ExplainMisses(run Run) (misses []string) {
	var output struct {
		Items []struct {
			Workload   explain.Workload
			Fixes      []explain.Fix
			Autoscaler explain.Autoscaler
		}
	}
	if err := json.Unmarshal([]byte(run("explain", "-o", "json")), &output); err != nil {
		return []string{err.Error()}
	}
	misses = []string{"no group"}
	for _, g := range slices.Backward(output.Items) {
		if g.Workload.Name != Workload {
			continue
		}
		if misses = nil; g.Autoscaler.State != k.State || !slices.Contains(g.Fixes[0].Actions, k.Action) {
			misses = append(misses, fmt.Sprintf("it is %q with %v, and not %q with %s", g.Autoscaler.State, g.Fixes[0].Actions, k.State, k.Action))
		}
	}
	text := run("explain")
	for i, pattern := range slices.Concat(k.Says, k.SaysNot) {
		if isWanted := i < len(k.Says); regexp.MustCompile(pattern).MatchString(text) != isWanted {
			misses = append(misses, fmt.Sprintf("that it says /%s/ should be %t", pattern, isWanted))
		}
	}
	return misses
}

// PlanMisses returns what plan gets wrong.
func (k Key) PlanMisses(run Run) []string {
	type nodes []struct{ Count int }
	total := func(all nodes) (count int) {
		for _, n := range all {
			count += n.Count
		}
		return count
	}
	var plan struct{ Coming, Add nodes }
	if err := json.Unmarshal([]byte(run("plan", "-o", "json")), &plan); err != nil {
		return []string{err.Error()}
	}
	if coming, add := total(plan.Coming), total(plan.Add); coming != k.Coming || add != k.Add {
		return []string{fmt.Sprintf("%d nodes are coming and %d to add, and not %d and %d", coming, add, k.Coming, k.Add)}
	}
	return nil
}

// FromSnapshot returns a Run that reads a snapshot, at the time that the key is for.
func (k Key) FromSnapshot(run Run, path string, savedAt time.Time) Run {
	return func(args ...string) string {
		return run(append(args, "-A", "-f", path, "--now", savedAt.Add(k.Later).Add(time.Second).Format(time.RFC3339))...)
	}
}

// Saved is a key as it is stored beside its snapshot.
type Saved struct {
	Key
	SavedAt time.Time `json:"savedAt"`
}
