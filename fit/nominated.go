package fit

import (
	"iter"
	"slices"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// yieldsTo reports whether r is a rival: a nominated pod whose room is known to be
// kept from the pod that is being checked.
func (q *query) yieldsTo(r *resident) bool {
	return r.priority >= q.priority && r.scheduler.Value() == needs.Scheduler(q.pod)
}

func (q *query) rivalsOn(h *host) iter.Seq[*resident] {
	return func(yield func(*resident) bool) {
		for _, r := range h.nominated {
			if q.yieldsTo(r) && !yield(r) {
				return
			}
		}
	}
}

// holdersOn returns h's holders, and the rivals that would be holders.
func (q *query) holdersOn(h *host) []*resident {
	holders := slices.Clip(h.holders)
	for r := range q.rivalsOn(h) {
		if r.holds != nil {
			holders = append(holders, r)
		}
	}
	return holders
}

// noteOtherNominations leaves a node in doubt if a scheduler of another name has
// nominated a pod for it. A scheduler holds room only for the pods of its own
// profiles, and nothing shows which names those are.
func (q *query) noteOtherNominations(h *host, f *findings) {
	for _, r := range h.nominated {
		if r.priority >= q.priority && !q.yieldsTo(r) {
			f.skip("whether room is held for a pod that another scheduler has nominated")
		}
	}
}
