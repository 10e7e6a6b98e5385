package monitor

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
)

// otherKinds stands for the kinds of node that have no series of their own. Theirs all have a slash.
const otherKinds = "other"

// fitCollector has the metrics that need a model of the cluster. It reads the answers that the page shows.
type fitCollector struct {
	answers                               *answers.Keeper
	current, byRootCause, needed, refused *prometheus.Desc
	kinds                                 labelValues
}

func newFitCollector(keeper *answers.Keeper) *fitCollector {
	return &fitCollector{
		answers:     keeper,
		current:     newDesc("fit_current", "1 if the answers come from a model that follows all that it needs."),
		byRootCause: newDesc("pods_by_root_cause", "Pods that wait for a node, by root cause and by whether a new node would help.", "namespace", "cause", "new_node_helps"),
		needed:      newDesc("nodes_needed", "New nodes that would place the waiting pods, by pool and zone.", "kind"),
		refused:     newDesc("pods_refused_by_new_node", "Pods that an autoscaler added a node for, which is Ready and refuses them.", "namespace"),
	}
}

func (c *fitCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{c.current, c.byRootCause, c.needed, c.refused} {
		out <- d
	}
}

func (c *fitCollector) Collect(metrics chan<- prometheus.Metric) {
	out := gauges(metrics)
	a, err := c.answers.Latest(context.Background())
	if err == nil && a.Model.Phase == mirror.Current {
		out.set(c.current, 1)
	} else {
		out.set(c.current, 0)
	}
	if err == nil && a.Model.Phase.HasModel() { // Without one, a root cause would only be the scheduler's word.
		c.collectGroups(out, a.Groups)
		c.collectPlan(out, a.Plan)
	}
}

func (c *fitCollector) collectGroups(out gauges, groups []explain.Group) {
	byRootCause, refused := map[[3]string]int{}, map[string]int{}
	for _, g := range groups {
		if len(g.Pods) == 0 {
			continue
		}
		byRootCause[[3]string{g.Namespace, string(g.RootCause.Code), string(g.NewNodeHelps)}] += len(g.Pods)
		count := 0
		if g.Autoscaler != nil && g.Autoscaler.RefusedBy != "" {
			count = len(g.Pods)
		}
		refused[g.Namespace] += count
	}
	for labels, count := range byRootCause {
		out.set(c.byRootCause, float64(count), labels[:]...)
	}
	for namespace, count := range refused {
		out.set(c.refused, float64(count), namespace)
	}
}

func (c *fitCollector) collectPlan(out gauges, plan *report.Plan) {
	needed := map[string]int{}
	for _, nodes := range plan.Add {
		needed[cmp.Or(nodes.Pool, "-")+"/"+cmp.Or(nodes.Zone, "-")] += nodes.Count
	}
	admitted, others := c.kinds.admit(needed, time.Now()), 0
	for kind, count := range needed {
		if admitted.Has(kind) {
			out.set(c.needed, float64(count), kind)
		} else {
			others += count
		}
	}
	if others > 0 {
		out.set(c.needed, float64(others), otherKinds)
	}
}
