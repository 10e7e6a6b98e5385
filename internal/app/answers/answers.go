// Package answers works out why the waiting pods are stuck and which nodes they need,
// by the same calls as the commands explain and plan. A [Keeper] holds one result for
// the monitor's page, JSON and metrics, and renews it at a bounded cost. A [Checker]
// does the same for what would get stuck, by the calls of check and plan --drain.
package answers

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
)

// Answers are those of one moment. They are shared and must not be modified. They keep no model in memory.
type Answers struct {
	At time.Time
	// Model is the status that the cluster's mirror had. It is zero if there is none.
	Model mirror.Status
	// Groups know nothing of the nodes unless Model has a model.
	Groups []explain.Group
	// Plan is nil unless Model has a model.
	Plan *report.Plan
}

// question is all that answers are worked out from.
type question struct {
	now         time.Time
	pods        []*v1.Pod
	selection   podset.Selection
	model       mirror.Status
	kubeContext string
	// cluster is set if model has a model. It may be changing.
	cluster *fit.Cluster
	// related is set even without the nodes, since it shows the workloads whose pods are refused.
	related *explain.Related
}

func (q question) answer() *Answers {
	cluster := fit.New(fit.Options{})
	hasRefusals := func() bool {
		return len(explain.GroupsIn(nil, nil, explain.Options{Related: q.related, Now: q.now})) > 0
	}
	if q.cluster != nil && (len(q.pods) > 0 || hasRefusals()) {
		cluster = q.cluster.Clone() // The groups and the plan are to see the same state.
	}
	a := &Answers{At: q.now, Model: q.model}
	a.Groups = Selected(explain.GroupsIn(cluster, q.pods, explain.Options{Related: q.related, Now: q.now, Context: q.kubeContext}), q.selection)
	if q.cluster != nil {
		a.Plan = new(report.NewPlan(demand.NewPlan(cluster, q.pods, demand.PlanOptions{Preempt: true, Autoscalers: !q.model.HasStalePools, Now: q.now}), a.Groups))
	}
	return a
}

// Selected leaves out the workloads whose pods were not created, and would not be selected if they were.
func Selected(groups []explain.Group, selection podset.Selection) []explain.Group {
	return slices.DeleteFunc(groups, func(g explain.Group) bool { return g.State == explain.NotCreated && !selection.Has(g.Template) })
}

// Explanation returns what explain prints as JSON.
func (a *Answers) Explanation() report.Explanation {
	hasPods := slices.ContainsFunc(a.Groups, func(g explain.Group) bool { return len(g.Pods) > 0 })
	return report.Explanation{NodesKnown: hasPods && a.Model.Phase.HasModel(), Items: append([]report.Group{}, report.NewGroups(a.Groups)...)}
}

// hasExpired reports whether the passing of time may have changed an answer.
func (a *Answers) hasExpired(now time.Time) bool {
	return len(a.Groups) > 0 && !a.Groups[0].ValidUntil.IsZero() && now.After(a.Groups[0].ValidUntil)
}
