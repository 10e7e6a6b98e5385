package sim

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// sequence is some of a subject's pods that come, and those that they replace.
type sequence struct {
	subject *subject
	// old and oldWaiting go in this order, those that wait first, while minAvailable pods are left.
	old          []fit.Occupant
	oldWaiting   []*v1.Pod
	minAvailable int
	// leeway is [pack.Rollout.Leeway].
	leeway int
	// pods are those that wait already, and new ones. If isOrdered is set, each waits for the one before it.
	pods      []*v1.Pod
	isOrdered bool

	// admitted counts the pods that have passed the quotas, and released the old ones that have left them.
	admitted, released int
	// refusal is why the next pod is not admitted.
	refusal error
}

func (q *sequence) isRollout() bool { return len(q.old)+len(q.oldWaiting) > 0 }

// remove lays out the deletion of some pods.
func (f *forecaster) remove(s *subject, pods []fit.Occupant) {
	if len(pods) > 0 {
		f.sequences = append(f.sequences, &sequence{subject: s, old: pods})
	}
}

// admitSequences passes each sequence through admission, and hands on as much of it as gets through.
// Pods that come at once have the first claim to a quota. A rollout may free some of it for another.
func (f *forecaster) admitSequences() {
	inTurn := slices.Clone(f.sequences)
	slices.SortStableFunc(inTurn, func(a, b *sequence) int { return min(1, len(a.old)) - min(1, len(b.old)) })
	for advanced := true; advanced; {
		advanced = false
		for _, q := range inTurn {
			advanced = f.advance(q) || advanced
		}
	}
	f.raises = f.ledger.Raises()

	position := map[*subject]int{}
	for _, q := range f.sequences {
		f.handOn(q)
		if q.admitted == len(q.pods) {
			continue
		}
		if _, isListed := position[q.subject]; !isListed {
			position[q.subject] = len(f.Refused)
			f.Refused = append(f.Refused, Refusal{Key: q.subject.Key, Err: q.refusal})
		}
		f.Refused[position[q.subject]].Count += len(q.pods) - q.admitted
	}
}

// advance admits what it can of a sequence, as if each pod found a place.
func (f *forecaster) advance(q *sequence) (advanced bool) {
	oldPods := len(q.oldWaiting) + len(q.old)
	for {
		for q.released < oldPods && oldPods-q.released+q.admitted > q.minAvailable+q.surgeToBook() {
			if q.released < len(q.oldWaiting) {
				f.releaseWaiting(q.subject, q.oldWaiting[q.released])
			} else {
				old := q.old[q.released-len(q.oldWaiting)]
				f.release(q.subject, old.Labels, old.Requests)
			}
			q.released++
			advanced = true
		}
		if q.admitted == len(q.pods) {
			return advanced
		}
		if q.refusal = f.create(q.subject, q.pods[q.admitted]); q.refusal != nil {
			return advanced
		}
		q.admitted++
		advanced = true
	}
}

// surgeToBook is how many more pods than it must a rollout keeps in the quotas. A quota that is raised is to hold
// all that the controller asks for. Each refusal doubles its backoff, so a rollout without that room can take hours.
func (q *sequence) surgeToBook() int {
	if q.subject.quotaRole != raisesQuota || q.admitted == len(q.pods) {
		return 0
	}
	return max(0, q.leeway-1)
}

func (f *forecaster) handOn(q *sequence) {
	pods := q.pods[:q.admitted]
	if !q.isRollout() && !q.isOrdered {
		f.Pods = append(f.Pods, pods...)
		return
	}
	rollout := pack.Rollout{New: pods, OldWaiting: q.oldWaiting, MinAvailable: q.minAvailable, Leeway: q.leeway}
	for _, o := range q.old {
		rollout.Old = append(rollout.Old, o.NamespacedName)
	}
	q.subject.leaving = append(q.subject.leaving, rollout.Old...)
	f.Rollouts = append(f.Rollouts, rollout)
}
