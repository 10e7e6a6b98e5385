package await

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/podset"
)

// tracker remembers what one version of a pod cannot show, and judges the wait.
type tracker struct {
	Options
	changed chan struct{}

	mu   sync.Mutex
	pods map[types.NamespacedName]*tracked
}

type tracked struct {
	pod     *v1.Pod // Nil for a named pod that does not exist yet.
	deleted bool
	// stage and reason are kept, so that a change costs one pod's parsing.
	stage  Stage
	reason string
	// reached is when the pod got to the stage, or zero while it is not there.
	reached time.Time
	// ungated is when a gate was seen to be lifted. The condition keeps the
	// gate's time, which is not time spent unschedulable.
	ungated time.Time
}

func newTracker(o Options) *tracker {
	t := &tracker{Options: o, changed: make(chan struct{}, 1), pods: map[types.NamespacedName]*tracked{}}
	for _, name := range o.Names {
		t.pods[types.NamespacedName{Namespace: o.Namespace, Name: name}] = &tracked{reason: "does not exist yet"}
	}
	return t
}

func (t *tracker) wants(pod *v1.Pod) bool {
	if t.Selector != nil {
		return pod.DeletionTimestamp == nil && podset.Selection{Labels: t.Selector, SchedulerName: t.SchedulerName}.Has(pod)
	}
	_, named := slices.BinarySearch(t.Names, pod.Name)
	return named
}

func (t *tracker) set(pod *v1.Pod) { t.observe(pod, false) }

func (t *tracker) delete(pod *v1.Pod, _ bool) { t.observe(pod, true) }

func (t *tracker) observe(pod *v1.Pod, deleted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
	p := t.pods[name]
	replaced := p != nil && p.pod != nil && p.pod.UID != pod.UID
	switch named := t.Selector == nil; {
	case p == nil && (deleted || !t.wants(pod)), p != nil && p.deleted:
		return
	case !named && (deleted || !t.wants(pod)):
		delete(t.pods, name)
	case named && replaced:
		p.deleted = true
	default:
		if p == nil || replaced {
			p = &tracked{}
			t.pods[name] = p
		}
		p.update(pod, t.For, t.Clock.Now())
		p.deleted = deleted
	}
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (p *tracked) update(pod *v1.Pod, goal Stage, now time.Time) {
	before := p.pod
	p.pod, p.stage, p.reason = pod, furthest(pod), holdUp(pod)
	if conditions.StateOf(before) == conditions.Gated && conditions.StateOf(pod) != conditions.Gated {
		p.ungated = now
	}
	ready, _ := conditions.Get(pod, v1.PodReady)
	wasReady, _ := conditions.Get(before, v1.PodReady)
	switch {
	case !goal.reachedBy(pod):
		p.reached = time.Time{}
	case before == nil && !ready.LastTransitionTime.IsZero() && ready.LastTransitionTime.Time.Before(now):
		p.reached = ready.LastTransitionTime.Time
	case p.reached.IsZero(), !ready.LastTransitionTime.Equal(&wasReady.LastTransitionTime):
		p.reached = now
	}
}

// judgement is the state of the wait at one moment.
type judgement struct {
	statuses []Status
	done     bool
	err      error
	recheck  time.Time // When time alone could change it.
}

func (j *judgement) recheckAt(at time.Time) {
	if j.recheck.IsZero() || at.Before(j.recheck) {
		j.recheck = at
	}
}

func (t *tracker) judge(now time.Time) judgement {
	t.mu.Lock()
	defer t.mu.Unlock()
	var j judgement
	var first Status
	var firstAt time.Time
	reached, hopeless := 0, 0
	var failure error
	for name, p := range t.pods {
		s := Status{Namespace: name.Namespace, Name: name.Name, Pod: p.pod, Stage: p.stage}
		if err := t.judgePod(p, &s, &j, now); err != nil {
			hopeless, failure = hopeless+1, err
		}
		if s.Reached {
			if reached++; reached == 1 || cmp.Or(p.reached.Compare(firstAt), compareNames(s, first)) < 0 {
				first, firstAt = s, p.reached
			}
		}
		j.statuses = append(j.statuses, s)
	}
	slices.SortFunc(j.statuses, compareNames)

	enough := len(t.pods) >= max(1, t.Count)
	switch {
	case enough && t.Any && reached > 0:
		j.done, j.statuses = true, []Status{first}
	case enough && reached == len(t.pods):
		j.done = true
	case hopeless > 0 && (!t.Any || (enough && hopeless == len(t.pods))):
		j.err = failure
	}
	return j
}

// judgePod fills in s, and returns an error if there is no point in waiting for p.
func (t *tracker) judgePod(p *tracked, s *Status, j *judgement, now time.Time) error {
	s.Reason = p.reason
	if p.pod == nil {
		return nil
	}
	// Readiness can be lost. The other stages stay reached, even after deletion.
	fleeting := t.For == Ready && p.pod.Status.Phase != v1.PodSucceeded
	if !p.reached.IsZero() && (!fleeting || !p.deleted) {
		if steady := p.reached.Add(t.MinReady); fleeting && steady.After(now) {
			s.Reason = fmt.Sprintf("ready, but not yet for %v", t.MinReady)
			j.recheckAt(steady)
		} else {
			s.Reached, s.Reason = true, ""
		}
		return nil
	}

	finished := p.pod.Status.Phase == v1.PodFailed || p.pod.Status.Phase == v1.PodSucceeded
	doomed := p.pod.DeletionTimestamp != nil && (t.For == Ready || p.pod.Spec.NodeName == "")
	switch {
	case p.deleted, doomed:
		s.Reason = "deleted"
		return ErrImpossible
	case finished && t.Selector == nil: // One that matches a selector may yet be replaced.
		return ErrImpossible
	case t.FailUnschedulableAfter > 0 && conditions.StateOf(p.pod).IsDemand():
		since := conditions.Since(p.pod)
		if p.ungated.After(since) {
			since = p.ungated
		}
		limit := since.Add(t.FailUnschedulableAfter)
		if !limit.After(now) {
			return ErrUnschedulable
		}
		j.recheckAt(limit)
	}
	return nil
}

func compareNames(a, b Status) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
