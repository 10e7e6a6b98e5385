package scenario

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// The codes of [Blocked], besides [NoController], and [explain.NodeNotReady] for a node on which no pod ends. Later releases may add some.
const (
	// BudgetAllowsNone is a PodDisruptionBudget that allows no eviction even while all of its pods are ready.
	BudgetAllowsNone explain.Code = "BudgetAllowsNone"
	// BudgetUsedUp is one that waits for a replacement which would not become ready.
	BudgetUsedUp explain.Code = "BudgetUsedUp"
	// BudgetUnhealthy is one that has too few ready pods as it is.
	BudgetUnhealthy explain.Code = "BudgetUnhealthy"
	// SeveralBudgets is a pod that more than one selects, which the API server refuses to evict.
	SeveralBudgets explain.Code = "SeveralBudgets"
)

// Blocked is the pods of a workload that a drain would not get off a node.
type Blocked struct {
	Workload
	Node  string
	Count int
	// AtRisk is set if the workload blocks no drain like this in some of the ways that were tried.
	AtRisk bool
	Code   explain.Code
	// Object is what is in the way, as "Kind/namespace/name" or "Kind/name".
	Object string
	// Reason says it for people. Its wording may change.
	Reason string
	// Fixes has at least one, the best first.
	Fixes []explain.Fix
}

func (a *adviser) blocked(r *rehearsal) (all []Blocked) {
	fixes := map[problem][]explain.Fix{} // They are the same on each node.
	for _, key := range r.blockKeys() {
		blocked, p := describeBlock(r, key), key.problem
		if fixes[p] == nil {
			fixes[p] = a.fixesForBlock(r, key)
		}
		blocked.Fixes = fixes[p]
		all = append(all, blocked)
	}
	return all
}

func describeBlock(r *rehearsal, key blockKey) Blocked {
	b := r.blocks[key]
	blocked := Blocked{Workload: workloadAt(key.Key), Node: key.node, Count: b.count, AtRisk: r.blockedRuns[key.problem] < r.runs}
	var names []string
	for _, pdb := range b.Budgets {
		names = append(names, pdb.Name)
	}
	budget := "the PodDisruptionBudget " + units.List(names)
	if len(names) > 0 {
		blocked.Object = "PodDisruptionBudget/" + key.Namespace + "/" + names[0]
	}
	switch b.Obstacle {
	case sim.AllowsNone:
		blocked.Code, blocked.Reason = BudgetAllowsNone, fmt.Sprintf("%s wants %s ready, of %d, so it allows no eviction", budget, units.Count(b.Desired, "pod"), b.Expected)
	case sim.CannotCount:
		blocked.Code, blocked.Reason = BudgetAllowsNone, budget+" allows no eviction, since it cannot tell how many pods there should be"
	case sim.AwaitsReplacement:
		blocked.Code, blocked.Reason = BudgetUsedUp, budget+" would wait for a replacement that does not become ready"
	case sim.Unhealthy:
		blocked.Code, blocked.Reason = BudgetUnhealthy, fmt.Sprintf("%s wants %s ready, and has %d of %d", budget, units.Count(b.Desired, "pod"), b.Healthy, b.Expected)
	case sim.SeveralBudgets:
		blocked.Code, blocked.Reason = SeveralBudgets, "the PodDisruptionBudgets "+units.List(names)+" select the same pod, which the API server then refuses to evict"
	case sim.Unmanaged:
		blocked.Code, blocked.Object = NoController, "Pod/"+b.Pod.String()
		blocked.Reason = "the pod has no controller, so kubectl drains nothing without --force, and with that the pod is lost"
	case sim.NoKubelet:
		blocked.Code, blocked.Object = explain.NodeNotReady, "Node/"+key.node
		blocked.Reason = "the node is unreachable, so its pods would stay Terminating, and kubectl would wait for them"
	}
	return blocked
}

func (a *adviser) fixesForBlock(r *rehearsal, key blockKey) []explain.Fix {
	b := r.blocks[key]
	changingBudget := func(order string, change func(*policyv1.PodDisruptionBudgetSpec)) explain.Fix {
		changed := b.Budgets[0].DeepCopy()
		change(&changed.Spec)
		return a.byPatches(r, key.Key, explain.ChangeBudget, "in the PodDisruptionBudget "+changed.Name+", "+order, edit{b.Budgets[0], changed})
	}
	keeping := func(least int, caveat string) explain.Fix {
		return changingBudget(fmt.Sprint("set minAvailable to ", least, caveat), func(spec *policyv1.PodDisruptionBudgetSpec) {
			spec.MinAvailable, spec.MaxUnavailable = new(intstr.FromInt(least)), nil
		})
	}
	switch b.Obstacle {
	case sim.AllowsNone:
		downtime := ""
		if b.Expected == 1 {
			downtime = ", and accept that its only pod is down while it moves"
		}
		if workload.Replicas(r.world.Stored(key.Key)) == nil { // Without a scale, a budget can only go by a number.
			return []explain.Fix{keeping(b.Expected-1, downtime)}
		}
		return append(a.byScalingUp(r, key.Key, b), changingBudget("set maxUnavailable to 1"+downtime, func(spec *policyv1.PodDisruptionBudgetSpec) {
			spec.MinAvailable, spec.MaxUnavailable = nil, new(intstr.FromInt(1))
		}))
	case sim.CannotCount:
		return []explain.Fix{keeping(max(0, b.Healthy-1), "")}
	case sim.AwaitsReplacement:
		return []explain.Fix{byHand(explain.OtherAction, "see that the replacements of the pods which it selects get a place, and become ready")}
	case sim.Unhealthy:
		fixes := []explain.Fix{byHand(explain.OtherAction, "get all pods that it selects running and ready first")}
		if b.Pod.Unready {
			fixes = append(fixes, changingBudget("set unhealthyPodEvictionPolicy to AlwaysAllow", func(spec *policyv1.PodDisruptionBudgetSpec) {
				spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
			}))
		}
		return fixes
	case sim.SeveralBudgets:
		return []explain.Fix{byHand(explain.ChangeBudget, "narrow their selectors, so that only one has the pods of "+key.String())}
	case sim.Unmanaged:
		return []explain.Fix{byHand(explain.OtherAction, "run it from a Deployment or a Job, or drain with --force and lose it")}
	default:
		return []explain.Fix{byHand(explain.FixNode, "bring the node back, or once it is known to be off, taint it "+v1.TaintNodeOutOfService+":NoExecute")}
	}
}

// byScalingUp returns the fix that keeps a budget as it is, if there is one. A workload that has claims may not take another replica lightly.
func (a *adviser) byScalingUp(r *rehearsal, key workload.Key, b *block) []explain.Fix {
	d, isDeployment := r.world.Stored(key).(*appsv1.Deployment)
	least := b.Budgets[0].Spec.MinAvailable
	if !isDeployment || workload.UsesClaims(d) || least == nil || least.Type != intstr.Int || d.Spec.Replicas == nil {
		return nil
	}
	scaled := d.DeepCopy()
	*scaled.Spec.Replicas += int32(b.Desired + 1 - b.Expected)
	order := fmt.Sprintf("scale %s up to %d, so that its budget can spare a pod", key, *scaled.Spec.Replicas)
	return []explain.Fix{a.byPatches(r, key, explain.ChangeReplicas, order, edit{d, scaled})}
}
