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
	answers                                           *answers.Keeper
	current, byRootCause, needed, refused, notCreated *prometheus.Desc
	kinds                                             labelValues
}

func newFitCollector(keeper *answers.Keeper) *fitCollector {
	return &fitCollector{
		answers:     keeper,
		current:     newDesc("fit_current", "1 if the answers come from a model that follows all that it needs."),
		byRootCause: newDesc("pods_by_root_cause", "Pods that wait for a node or that the API server refuses, by root cause and by whether a new node would help.", "namespace", "cause", "new_node_helps"),
		needed:      newDesc("nodes_needed", "New nodes that would place the waiting pods, by pool and zone.", "kind"),
		refused:     newDesc("pods_refused_by_new_node", "Pods that an autoscaler added a node for, which is Ready and refuses them.", "namespace"),
		notCreated:  newDesc("pods_not_created", "Pods that the API server refuses to create, as for a quota.", "namespace", "cause"),
	}
}

func (c *fitCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{c.current, c.byRootCause, c.needed, c.refused, c.notCreated} {
		out <- d
	}
}

func (c *fitCollector) Collect(metrics chan<- prometheus.Metric) {
	out := gauges(metrics)
	a, err := c.answers.Latest(context.Background())
	phase := c.answers.Mirror.Status().Phase // In an outage, the answers keep the one from before.
	out.setFlag(c.current, err == nil && a.Model.Phase == mirror.Current && phase == mirror.Current)
	if err != nil {
		return
	}
	c.collectNotCreated(out, a.Groups)
	if a.Model.Phase.HasModel() && phase.HasModel() { // Without one, a root cause would only be the scheduler's word.
		c.collectGroups(out, a.Groups)
		c.collectPlan(out, a.Plan)
	}
}

// collectNotCreated goes on through an outage, as the counts of waiting pods do, so that no alert resolves for lack of data.
func (c *fitCollector) collectNotCreated(out gauges, groups []explain.Group) {
	counts := map[[2]string]int{}
	for _, g := range groups {
		if answers.IsRefused(&g) {
			counts[[2]string{g.Namespace, string(g.RootCause.Code)}] += g.Missing
		}
	}
	for labels, count := range counts {
		out.set(c.notCreated, float64(count), labels[:]...)
	}
}

func (c *fitCollector) collectGroups(out gauges, groups []explain.Group) {
	byRootCause, refused := map[[3]string]int{}, map[string]int{}
	for _, g := range groups {
		if len(g.Pods) == 0 && !answers.IsRefused(&g) {
			continue
		}
		byRootCause[[3]string{g.Namespace, string(g.RootCause.Code), string(g.NewNodeHelps)}] += len(g.Pods) + g.Missing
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
