package demand

import (
	"fmt"
	"slices"
	"time"

	"github.com/unschedwatch/unschedwatch/fit"
)

// This file decides whether a group's nodes come up wrong for a pod. One wrong node shows nothing, and nor
// does one purchase: a group may span zones, or have been mended since. A host that is held back
// may never buy again, so the evidence must be that the host has tried again, and got the same.

// arrival is a node that has finished booting.
type arrival struct {
	name            string
	created, usable time.Time
	// isEmpty is set if it has only the pods that every node has.
	isEmpty bool
}

// mayBeOf allows for a provider that creates the node before the host has told of the purchase.
func (a arrival) mayBeOf(purchase time.Time) bool {
	const lead = 5 * time.Second
	return purchase.Sub(a.created) <= lead
}

// fault is the latest nodes of a group, all of which refuse a pod for one reason.
type fault struct {
	nodes  []arrival
	reason string
	// retries has the purchases that were made after the first of those nodes had come, which took boot.
	retries []time.Time
	boot    time.Duration
}

// findFault takes a group's nodes and the times of its purchases, both in order. It returns false unless
// the latest nodes are wrong, and come from more than one purchase.
func findFault(result *fit.Result, nodes []arrival, purchases []time.Time) (fault, bool) {
	var f fault
	for _, node := range slices.Backward(nodes) {
		if !node.mayBeOf(purchases[0]) {
			continue
		}
		reason := whyWrong(result, node)
		if reason == "" || (f.reason != "" && reason != f.reason) {
			// The nodes that came with this one are no evidence either.
			f.nodes = slices.DeleteFunc(f.nodes, func(other arrival) bool { return other.usable.Equal(node.usable) })
			break
		}
		f.nodes, f.reason = append(f.nodes, node), reason
	}
	if len(f.nodes) == 0 {
		return f, false
	}
	slices.Reverse(f.nodes)
	first := f.nodes[0]
	for i, at := range purchases {
		switch {
		case i > 0 && !at.Before(first.usable):
			f.retries = append(f.retries, at)
		case first.mayBeOf(at) && f.boot == 0:
			f.boot = min(max(first.usable.Sub(at), shortestBoot), longestBoot)
		}
	}
	_, isConfirmed := f.confirmedAfter(time.Time{})
	return f, isConfirmed
}

// These bound the estimate of a group's boot time. It is in whole seconds, and is too long if an earlier purchase brought no wrong node.
const shortestBoot, longestBoot = 2 * time.Second, 2 * time.Minute

// confirmedAfter returns when the first node came of a purchase that was made at or after start, and that was a retry.
// Nothing says which purchase a node is from. One that came in less than half the group's boot time is taken to be of an earlier one.
func (f fault) confirmedAfter(start time.Time) (time.Time, bool) {
	i := slices.IndexFunc(f.retries, func(at time.Time) bool { return !at.Before(start.Truncate(time.Second)) })
	if i < 0 {
		return time.Time{}, false
	}
	for _, node := range f.nodes[1:] {
		if node.mayBeOf(f.retries[i]) && node.usable.Sub(f.retries[i]) >= f.boot/2 {
			return node.usable, true
		}
	}
	return time.Time{}, false
}

func (f fault) String() string {
	return fmt.Sprintf("its last %d nodes refuse them; %s: %s", len(f.nodes), f.nodes[len(f.nodes)-1].name, f.reason)
}

// whyWrong returns "" unless a node would refuse the pod whatever ran on it. One that has merely filled up is not wrong.
func whyWrong(result *fit.Result, node arrival) string {
	answer, _ := result.Node(node.name)
	return describeBlockers(slices.DeleteFunc(answer.Blockers, func(b fit.Blocker) bool {
		isMismatch := b.Code == fit.NodeAffinity || b.Code == fit.UntoleratedTaint || b.Code == fit.VolumeTopology
		return !isMismatch && (b.Code != fit.InsufficientResource || !node.isEmpty)
	}))
}
