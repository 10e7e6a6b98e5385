package newnodes

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

const (
	// trustedFor is how long after a read a verdict may be reset on the strength of it.
	trustedFor = 2 * time.Minute
	// undecided is how far ahead an answer is put that waits for a read. The read signals a change.
	undecided = time.Minute
	// maxUnchecked bounds what is said to be unchecked, since the authors of pods have a say in it.
	maxUnchecked = 10
)

// moment is the tracker's state when a model was made.
type moment struct {
	at time.Time
	// covers is the latest node's serial.
	covers, placements uint64
}

func (t *Tracker) moment() moment { return moment{t.clock.Now(), t.serial, t.placements} }

// check is what a model has shown of a pod. A node that did not fit is not checked again until it changes.
type check struct {
	moment
	uid types.UID
	// fits has the earliest and the latest of the candidates that the pod fits.
	fits []candidate
}

// fitsFrom returns a node that the pod fits, and that came at or after from.
func (c *check) fitsFrom(from time.Time) (candidate, bool) {
	if i := slices.IndexFunc(c.fits, func(n candidate) bool { return !n.since.Before(from) }); i >= 0 {
		return c.fits[i], true
	}
	return candidate{}, false
}

// suspect is a pod that waits for a read.
type suspect struct {
	pod     *v1.Pod
	verdict time.Time
	// changed is when its node last did. The read waits for that to settle.
	changed time.Time
}

// StaleAt returns when the earliest node became usable that pod fits, that is no older
// than the verdict, and that the scheduler has not written since. For a suspect that
// is about to be checked, it returns a time in the future.
func (t *Tracker) StaleAt(pod *v1.Pod, verdict time.Time) (time.Time, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.pods[nameOf(pod)]
	switch {
	case known == nil && t.model == nil:
		return time.Time{}, false
	case known == nil:
		known = &knownPod{}
	}
	known.forgetVoidCheck(pod)
	from := known.unansweredFrom(pod, verdict)
	if t.model != nil && t.resume(known, pod, from) {
		t.judge(t.model, t.moment(), known, pod, from)
	}
	if node, fits := known.check.fitsFrom(from); fits {
		if t.evidence == followed && known.check.placements != t.placements {
			t.suspect(suspect{pod, verdict, node.current().since})
		}
		return node.since, true
	}
	if t.evidence == followed && t.resume(known, pod, from) {
		t.suspect(suspect{pod, verdict, known.search.found.current().since})
		return t.clock.Now().Add(undecided), true
	}
	delete(t.suspects, nameOf(pod))
	return time.Time{}, false
}

// forgetVoidCheck drops a check that was of a namesake, or whose node has changed.
func (k *knownPod) forgetVoidCheck(pod *v1.Pod) {
	if k.check.covers > 0 && (k.check.uid != pod.UID || slices.ContainsFunc(k.check.fits, func(n candidate) bool { return n.retired })) {
		k.search, k.check = search{}, check{}
	}
}

func (t *Tracker) suspect(s suspect) {
	t.suspects[nameOf(s.pod)] = s
	t.wake()
}

// IsSuspect reports whether pod waits to be checked.
func (t *Tracker) IsSuspect(pod *v1.Pod) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, isSuspect := t.suspects[nameOf(pod)]
	return isSuspect
}

// SettledAt returns the earliest time to reset a verdict that became stale at staleAt.
// It moves on each time that the scheduler writes, and while the pod must be checked again.
func (t *Tracker) SettledAt(pod *v1.Pod, staleAt time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	settled := later(staleAt, t.lastWrite).Add(t.settle)
	if known := t.pods[nameOf(pod)]; known != nil && t.evidence == followed {
		if node, fits := known.check.fitsFrom(staleAt); fits && !t.isTrusted(known.check, node) {
			t.suspect(suspect{pod, staleAt, node.current().since})
			return later(settled, t.clock.Now().Add(undecided))
		}
	}
	return settled
}

// isTrusted reports whether a pod can be taken to fit node still, and the scheduler to have had its chance.
func (t *Tracker) isTrusted(c check, node candidate) bool {
	return t.isCurrent(c) && !c.at.Before(node.current().since.Add(t.settle))
}

func (t *Tracker) isCurrent(c check) bool {
	return c.placements == t.placements && t.clock.Since(c.at) < trustedFor
}

// judge checks pod on its candidates, in a model that was made at some moment.
func (t *Tracker) judge(model *fit.Cluster, made moment, known *knownPod, pod *v1.Pod, from time.Time) {
	var fits []candidate
	result, isUnknown := model.Check(pod), false
	_, hasNode := model.Pod(nameOf(pod))
	for _, c := range t.candidatesIn(made, pod, from) {
		switch answer, _ := result.Node(c.current().node.Name); {
		case hasNode:
		case answer.State == fit.Unknown:
			isUnknown = true
		case answer.State == fit.Fits && t.evidence == saved && mayHaveSeen(pod, c.current().node, model):
			t.unchecked.Insert("when the scheduler last tried a pod (no managedFields)")
		case answer.State == fit.Fits:
			fits = append(fits, c)
		}
	}
	known.search, known.check = search{}, check{moment: made, uid: pod.UID}
	if len(fits) > 0 {
		bySince := func(a, b candidate) int { return a.since.Compare(b.since) }
		known.check.fits = []candidate{slices.MinFunc(fits, bySince), slices.MaxFunc(fits, bySince)}
	} else if isUnknown && len(t.unchecked) < maxUnchecked {
		t.unchecked.Insert(result.Unchecked()...)
	}
}

func (t *Tracker) candidatesIn(made moment, pod *v1.Pod, from time.Time) []candidate {
	return slices.DeleteFunc(candidates(t.usable, pod, from), func(c candidate) bool { return c.serial > made.covers })
}

// mayHaveSeen is for a pod that cannot be read again. If that lacks managedFields,
// only the count of nodes in its message can show that the verdict is older than node.
func mayHaveSeen(pod *v1.Pod, node *v1.Node, model *fit.Cluster) bool {
	if _, exact := record.VerdictWrittenAt(pod); exact {
		return false
	}
	counted, known := record.NodesCounted(message(pod))
	for _, other := range model.Nodes() {
		if other.CreationTimestamp.Before(&node.CreationTimestamp) {
			counted--
		}
	}
	return !known || counted > 0
}

// Unchecked names what the latest checks could not see.
func (t *Tracker) Unchecked() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return sets.List(t.unchecked)
}
