package await

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// tracker judges a wait for pods.
type tracker struct {
	Options
	pods podTable
	// statuses are those of the last judgement, and shown those that OnChange was last given.
	statuses, shown []Status
}

func newTracker(o Options) *tracker {
	t := &tracker{Options: o, pods: newPodTable()}
	for _, name := range o.Names {
		t.pods.expect(types.NamespacedName{Namespace: o.Namespace, Name: name})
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

func (t *tracker) observe(pod *v1.Pod, deleted bool) {
	switch p, named := t.pods.byName[nameOf(pod)], t.Selector == nil; {
	case !named && (deleted || !t.wants(pod)):
		t.pods.remove(nameOf(pod))
	case named && (p == nil || p.deleted):
	case named && p.isOtherThan(pod):
		p.deleted = true
	default:
		t.pods.set(pod, t.For, t.Clock.Now()).deleted = deleted
	}
}

func (t *tracker) judge(now time.Time) (j judgement) {
	var first Status
	var firstAt time.Time
	var failure error
	reached, hopeless := 0, 0
	t.statuses = t.statuses[:0]
	for _, p := range t.pods.ordered {
		if t.Selector != nil && p.reached.IsZero() && t.pods.isReplaced(p) {
			continue
		}
		s := p.status
		if err := t.judgePod(p, &s, &j, now); err != nil {
			hopeless, failure = hopeless+1, err
		}
		if s.Reached {
			if reached++; reached == 1 || p.reached.Before(firstAt) {
				first, firstAt = s, p.reached
			}
		}
		t.statuses = append(t.statuses, s)
	}

	count := len(t.statuses)
	switch enough := count >= max(1, t.Count); {
	case enough && t.Any && reached > 0:
		j.done, t.statuses = true, []Status{first}
	case enough && reached == count:
		j.done = true
	case hopeless > 0 && (!t.Any || (enough && hopeless == count)):
		j.err = failure
	}
	return j
}

// judgePod completes s, and returns an error if there is no point in waiting for p.
func (t *tracker) judgePod(p *tracked, s *Status, j *judgement, now time.Time) error {
	pod := s.Pod
	if pod == nil {
		return nil
	}
	// Readiness can be lost. The other stages stay reached, even after deletion.
	fleeting := t.For == Ready && pod.Status.Phase != v1.PodSucceeded
	if !p.reached.IsZero() && (!fleeting || !p.deleted) {
		if fleeting && !j.hasPassed(p.reached.Add(t.MinReady), now) {
			s.Reason = fmt.Sprintf("ready, but not yet for %v", t.MinReady)
		} else {
			s.Reached, s.Reason = true, ""
		}
		return nil
	}

	doomed := pod.DeletionTimestamp != nil && (t.For == Ready || pod.Spec.NodeName == "")
	switch {
	case p.deleted, doomed:
		s.Reason = "deleted"
		return ErrImpossible
	case hasFinished(pod) && t.Selector == nil: // One that matches a selector may yet be replaced.
		return ErrImpossible
	case t.FailUnschedulableAfter > 0 && !p.unschedulable.IsZero() && j.hasPassed(p.unschedulable.Add(t.FailUnschedulableAfter), now):
		return ErrUnschedulable
	}
	return nil
}

// report calls OnChange the first time, and after that if there is something new to see.
func (t *tracker) report() {
	if t.OnChange != nil && (t.shown == nil || !slices.EqualFunc(t.shown, t.statuses, looksSame)) {
		t.shown = append(slices.Grow(t.shown[:0], 1), t.statuses...)
		t.OnChange(slices.Clone(t.statuses))
	}
}

func looksSame(a, b Status) bool {
	a.Pod, b.Pod = nil, nil
	return a == b
}
