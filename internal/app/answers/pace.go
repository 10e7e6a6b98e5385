package answers

import (
	"reflect"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/lister"
)

// The pause after a pass is a multiple of the time that the pass took, so that short passes take
// 1% of a core. The longest pause gives way only where it would let long ones take over a tenth.
const (
	pauseFactor      = 100
	leastPauseFactor = 10
	shortestPause    = time.Second
	longestPause     = time.Minute

	routineFactor        = 4
	shortestRoutinePause = 15 * time.Second
)

// pauseAfter returns how long a change of some urgency has to wait after a pass that took cost.
func pauseAfter(cost time.Duration, urgency catalog.Urgency) time.Duration {
	pause := max(shortestPause, min(pauseFactor*cost, longestPause), leastPauseFactor*cost)
	if urgency == catalog.Routine {
		return max(shortestRoutinePause, routineFactor*pause)
	}
	return pause
}

// The pause after a round of checks keeps the rounds to a few percent of a core, garbage collection
// included. The pause before a node's drain is simulated again keeps one open page to a tenth of a core.
const (
	checkPauseFactor   = 50
	shortestCheckPause = 15 * time.Second
	drainPauseFactor   = 10
	shortestDrainPause = 5 * time.Second
)

func pauseAfterCheck(cost time.Duration) time.Duration {
	return max(shortestCheckPause, checkPauseFactor*cost)
}

func pauseAfterDrain(cost time.Duration) time.Duration {
	return max(shortestDrainPause, drainPauseFactor*cost)
}

// urgencyOf judges a change to a waiting pod.
func urgencyOf(change lister.Change) catalog.Urgency {
	before, after := change.Previous, change.Pod
	if change.Departure != "" {
		after = nil
	}
	areAlike := before != nil && after != nil && areExplainedAlike(before, after)
	switch {
	case areAlike && conditions.StateOf(before) == conditions.StateOf(after) && verdictOf(before).Message == verdictOf(after).Message:
		return catalog.Irrelevant
	case areAlike, isPassingThrough(before) && isPassingThrough(after):
		return catalog.Routine
	default:
		return catalog.Prompt
	}
}

// isPassingThrough reports whether pod is nil, or as every pod is for a moment.
func isPassingThrough(pod *v1.Pod) bool {
	state := conditions.StateOf(pod)
	return state == conditions.None || state == conditions.Unjudged
}

// areExplainedAlike compares two versions of a trimmed pod. It looks past a reset and its end, which
// can only show that a verdict is not outdated, and past the counts of nodes in the verdict.
func areExplainedAlike(a, b *v1.Pod) bool {
	stateA, stateB := conditions.StateOf(a), conditions.StateOf(b)
	return (stateA == stateB || stateA.IsDemand() && stateB.IsDemand()) &&
		haveSameCauses(verdictOf(a), verdictOf(b)) &&
		(stateA.IsDemand() || a.Status.NominatedNodeName == b.Status.NominatedNodeName) && // A nudge is no nomination.
		reflect.DeepEqual(a.Labels, b.Labels) && reflect.DeepEqual(a.OwnerReferences, b.OwnerReferences) &&
		reflect.DeepEqual(&a.Spec, &b.Spec) && reflect.DeepEqual(a.Status.ResourceClaimStatuses, b.Status.ResourceClaimStatuses)
}

func verdictOf(pod *v1.Pod) v1.PodCondition {
	verdict, _ := conditions.Get(pod, v1.PodScheduled)
	return verdict
}

// haveSameCauses ignores the counts of nodes. They move as running pods come and go, so most retries change them.
func haveSameCauses(a, b v1.PodCondition) bool {
	isSame := func(x, y explain.Cause) bool { return x.Code == y.Code && x.Detail == y.Detail }
	return a.Reason == b.Reason && (a.Message == b.Message || slices.EqualFunc(explain.Parse(a.Message), explain.Parse(b.Message), isSame))
}
