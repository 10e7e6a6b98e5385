package planner

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// question is all that a plan is made from.
type question struct {
	cluster *fit.Cluster
	// waiting leaves out the pods that those of the forecast stand for.
	waiting  []*v1.Pod
	forecast *sim.Forecast
	kinds    []fit.NodeKind
}

// plan takes the options that say which nodes may come.
func (q *question) plan(options demand.PlanOptions) *demand.Plan {
	options.Preempt = true
	for _, r := range q.forecast.Rollouts {
		options.Rollouts = append(options.Rollouts, demand.Rollout{Old: r.Old, New: r.New, OldWaiting: r.OldWaiting, MinAvailable: r.MinAvailable})
	}
	return demand.NewPlan(q.cluster, slices.Concat(q.waiting, q.forecast.Pods), options)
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
	plan := q.plan(demand.PlanOptions{Kinds: []fit.NodeKind{}})
	var pods []*v1.Pod
	for _, o := range plan.Unplaced {
		if added.Has(o.Pod) && o.Reason != demand.Unknown {
			pods = append(pods, o.Pod)
		}
	}
	options.Related = (*explain.Related)(q.forecast.Objects())
	return slices.DeleteFunc(explain.GroupsIn(plan.Cluster, pods, options), func(g explain.Group) bool { return g.Fit.State != fit.Blocked })
}
