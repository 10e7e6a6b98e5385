package demand

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// Bought tells f that a group of nodes has just been grown for pods. If a node of that group
// then comes up and refuses one of them, more of the same would too, so the pod is [Held].
func (f *Filter) Bought(group string, pods []*v1.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.options.Clock.Now()
	for _, pod := range pods {
		if pod == nil || group == "" {
			continue
		}
		h := f.historyOf(pod, now)
		if h.boughtAt == nil {
			h.boughtAt = map[string]time.Time{}
		}
		if h.heldAt.IsZero() {
			h.heldFor = 0
		}
		if now.Sub(h.boughtAt[group]) > memory {
			h.boughtAt[group] = now
		}
	}
}

// recentNode has been usable for less than a hold, and has no taint that will pass.
type recentNode struct {
	name, group string
	created     time.Time
	// isEmpty is set if it has only the pods that every node has.
	isEmpty bool
}

func (f *Filter) recentNodes(cluster *fit.Cluster, now time.Time) (recent []recentNode) {
	if f.options.GroupOf == nil {
		return nil
	}
	for _, node := range cluster.Nodes() {
		since, usable := nodeset.UsableSince(node)
		if usable && now.Sub(since) < f.options.Hold && !slices.ContainsFunc(node.Spec.Taints, taints.IsPassing) {
			isEmpty := !slices.ContainsFunc(cluster.PodsOn(node.Name), func(o fit.Occupant) bool { return !o.IsPerNode() })
			recent = append(recent, recentNode{node.Name, f.options.GroupOf(node), node.CreationTimestamp.Time, isEmpty && cluster.IsComplete(fit.Pods)})
		}
	}
	return recent
}

// refusal is a recent node that is wrong for a pod.
type refusal struct {
	recentNode
	blockers []fit.Blocker
}

// newRefusals returns a function that finds pod's refusals, when it is first called.
// A node that has merely filled up is not wrong, so one that is in use counts
// only if its labels or taints are at fault.
func newRefusals(cluster *fit.Cluster, pod *v1.Pod, recent []recentNode) func() []refusal {
	isMismatch := func(b fit.Blocker) bool {
		return b.Code == fit.NodeAffinity || b.Code == fit.UntoleratedTaint || b.Code == fit.VolumeTopology
	}
	return sync.OnceValue(func() (refusals []refusal) {
		result := cluster.Check(pod)
		for _, node := range recent {
			answer, _ := result.Node(node.name)
			if answer.State == fit.Blocked && (node.isEmpty || slices.ContainsFunc(answer.Blockers, isMismatch)) {
				refusals = append(refusals, refusal{node, answer.Blockers})
			}
		}
		return refusals
	})
}

// hold returns why the pod is held back now, or "". When its holds add up to
// limit, its purchases are forgotten, so only a new purchase can start another.
func (h *history) hold(refusals func() []refusal, now time.Time, limit time.Duration) string {
	h.release(now)
	if h.heldFor >= limit {
		h.boughtAt = nil
	}
	maps.DeleteFunc(h.boughtAt, func(_ string, at time.Time) bool { return now.Sub(at) > memory })
	if len(h.boughtAt) == 0 {
		return ""
	}
	for _, r := range refusals() {
		// A node's times are in whole seconds.
		if at, bought := h.boughtAt[r.group]; bought && !r.created.Before(at.Truncate(time.Second)) {
			h.heldAt = now
			return fmt.Sprintf("the node %s of the group %s, which was grown for it, refuses it: %s", r.name, r.group, describeBlockers(r.blockers))
		}
	}
	return ""
}

// release ends any hold, and counts its time.
func (h *history) release(now time.Time) {
	if !h.heldAt.IsZero() {
		h.heldFor += now.Sub(h.heldAt)
		h.heldAt = time.Time{}
	}
}
