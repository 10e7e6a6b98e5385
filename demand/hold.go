package demand

import (
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// batch stands for the pods of one workload that ask the same of a node. They are held together,
// since a host may count any of them towards a booting node, and offer the others.
type batch struct {
	// workload has only a namespace for the pods that have no controller.
	workload workload.Key
	asks     string
}

func batchOf(pod *v1.Pod) batch {
	key := workload.Of(pod)
	if key.Kind == workload.Pod {
		key.Name = ""
	}
	shape := v1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations, Overhead: needs.Requests(pod)}
	encoded, _ := shape.Marshal() // It does not fail for these types.
	return batch{key, fmt.Sprint(string(encoded), podclaims.Refs(pod))}
}

// purchases is what has been bought for a batch.
type purchases struct {
	// byGroup has the times at which each group was grown, in order.
	byGroup map[string][]time.Time
	// heldUntil is the end of the latest hold. Only a purchase from then on can start another.
	heldUntil time.Time
}

// Bought tells f that a group of nodes has just been grown for pods. If its nodes come up wrong for
// them, and so do those of the next purchase, such pods are [Held].
func (f *Filter) Bought(group string, pods []*v1.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.options.Clock.Now().Truncate(time.Second) // A node's times are in whole seconds.
	for _, pod := range pods {
		if pod == nil || group == "" {
			continue
		}
		key := batchOf(pod)
		if f.bought[key] == nil {
			f.bought[key] = &purchases{byGroup: map[string][]time.Time{}}
		}
		if times := f.bought[key].byGroup[group]; !slices.ContainsFunc(times, now.Equal) {
			f.bought[key].byGroup[group] = append(times, now)
		}
	}
}

func (f *Filter) forgetPurchases(before time.Time) {
	for key, p := range f.bought {
		for group, times := range p.byGroup {
			p.byGroup[group] = slices.DeleteFunc(times, before.After)
		}
		maps.DeleteFunc(p.byGroup, func(_ string, times []time.Time) bool { return len(times) == 0 })
		if len(p.byGroup) == 0 && p.heldUntil.Before(before) {
			delete(f.bought, key)
		}
	}
}

// hold adds to dropped those of pods that are held.
func (f *Filter) hold(cluster *fit.Cluster, pods []*v1.Pod, now time.Time, dropped map[*v1.Pod]Omission) {
	if len(f.bought) == 0 || f.options.GroupOf == nil {
		return
	}
	arrivals := f.arrivals(cluster, now)
	reasons := map[batch]string{}
	for _, pod := range pods {
		key := batchOf(pod)
		if _, isJudged := reasons[key]; !isJudged && f.bought[key] != nil {
			reasons[key] = f.whyHeld(cluster, pod, f.bought[key], arrivals, now)
		}
		if reasons[key] != "" {
			dropped[pod] = Omission{pod, Held, reasons[key]}
		}
	}
}

// arrivals returns, by group, the recent nodes that have finished booting, in the order in which they did.
func (f *Filter) arrivals(cluster *fit.Cluster, now time.Time) map[string][]arrival {
	byGroup := map[string][]arrival{}
	for _, node := range cluster.Nodes() {
		since, isUsable := nodeset.UsableSince(node)
		if !isUsable || now.Sub(node.CreationTimestamp.Time) > memory || slices.ContainsFunc(node.Spec.Taints, taints.IsPassing) {
			continue
		}
		isEmpty := cluster.IsComplete(fit.Pods) && !sim.IsInUse(cluster, node.Name)
		group := f.options.GroupOf(node)
		byGroup[group] = append(byGroup[group], arrival{node.Name, node.CreationTimestamp.Time, since, isEmpty})
	}
	for _, nodes := range byGroup {
		slices.SortStableFunc(nodes, func(a, b arrival) int { return a.usable.Compare(b.usable) })
	}
	return byGroup
}

// whyHeld returns "" if pods like this one are not held now. It starts a hold if there is new evidence for one.
func (f *Filter) whyHeld(cluster *fit.Cluster, pod *v1.Pod, bought *purchases, arrivals map[string][]arrival, now time.Time) string {
	result := cluster.Check(pod)
	faults := map[string]fault{}
	for group, times := range bought.byGroup {
		if found, isFaulty := findFault(result, arrivals[group], times); isFaulty {
			faults[group] = found
		}
	}
	if len(faults) == 0 || f.hasOtherGroup(cluster, pod, faults) {
		return ""
	}
	groups := slices.Sorted(maps.Keys(faults))
	for _, group := range groups {
		if at, isNew := faults[group].confirmedAfter(bought.heldUntil); isNew && !now.Before(bought.heldUntil) {
			// A node's clock may be ahead of ours.
			bought.heldUntil = slices.MinFunc([]time.Time{at, now}, time.Time.Compare).Add(f.options.Hold)
		}
	}
	if !now.Before(bought.heldUntil) {
		return ""
	}
	return fmt.Sprintf("the group %s has been grown twice for such pods, and %s", groups[0], faults[groups[0]])
}

// hasOtherGroup reports whether the host could buy for pod from a group that is not known to be faulty.
func (f *Filter) hasOtherGroup(cluster *fit.Cluster, pod *v1.Pod, faults map[string]fault) bool {
	if f.options.Templates == nil {
		return false
	}
	const name = "new node"
	for group, template := range f.options.Templates() {
		grown := cluster.Clone()
		if _, isFaulty := faults[group]; isFaulty || template == nil || grown.AddNode(cluster.KindLike(template), name) != nil {
			continue
		}
		if answer, _ := grown.Check(pod).Node(name); answer.State != fit.Blocked {
			return true
		}
	}
	return false
}
