package planner

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/manifest"
)

// question is all that a plan is made from.
type question struct {
	cluster *fit.Cluster
	// waiting leaves out the pods that those of the forecast stand for.
	waiting  []*v1.Pod
	forecast *manifest.Forecast
	kinds    []fit.NodeKind
}

func (q *question) plan(kinds []fit.NodeKind, rollouts []demand.Rollout) *demand.Plan {
	return demand.NewPlan(q.cluster, slices.Concat(q.waiting, q.forecast.Pods), demand.PlanOptions{Kinds: kinds, Rollouts: rollouts})
}

func (q *question) addedPods() sets.Set[*v1.Pod] {
	added := sets.New(q.forecast.Pods...)
	for _, r := range q.forecast.Rollouts {
		added.Insert(r.New...)
	}
	return added
}

// explainShortage explains the added pods in the cluster as it would be if no node came.
func (q *question) explainShortage(added sets.Set[*v1.Pod], options explain.Options) []explain.Group {
	plan := q.plan([]fit.NodeKind{}, q.forecast.Rollouts)
	var pods []*v1.Pod
	for _, o := range plan.Unplaced {
		if added.Has(o.Pod) && o.Reason != demand.Unknown {
			pods = append(pods, o.Pod)
		}
	}
	groups := slices.DeleteFunc(explain.GroupsIn(plan.Cluster, pods, options), func(g explain.Group) bool { return g.Fit.State != fit.Blocked })
	stuck := sync.OnceValue(q.stuckWithOneUnavailable)
	for i := range groups {
		g := &groups[i]
		// That fix was tried for one pod. Replicas that are missing already can keep the rollout from ending.
		g.Fixes = slices.DeleteFunc(g.Fixes, func(fix explain.Fix) bool {
			return slices.Contains(fix.Actions, explain.ChangeRollout) && stuck().Has(manifest.KeyOf(g.Pods[0]))
		})
		if g.NextStep = ""; len(g.Fixes) > 0 {
			g.NextStep = g.Fixes[0].Text
		}
	}
	return groups
}

// stuckWithOneUnavailable returns the workloads that would be short even if each rollout let one pod go first.
func (q *question) stuckWithOneUnavailable() sets.Set[manifest.Key] {
	rollouts := slices.Clone(q.forecast.Rollouts)
	for i, r := range rollouts {
		rollouts[i].MinAvailable = min(r.MinAvailable, len(r.New)-1)
	}
	stuck := sets.New[manifest.Key]()
	for _, o := range q.plan([]fit.NodeKind{}, rollouts).Unplaced {
		stuck.Insert(manifest.KeyOf(o.Pod))
	}
	return stuck
}
