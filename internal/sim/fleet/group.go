package fleet

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// group is one of Cluster Autoscaler's node groups.
type group struct{ autoscaler.Group }

// readStatus takes the latest, since an autoscaler that has moved to another namespace may have left one behind.
func (f *Fleet) readStatus(configMaps []*v1.ConfigMap) {
	for _, configMap := range configMaps {
		if status := autoscaler.ParseStatus(configMap); f.status == nil || status.Time.After(f.status.Time) {
			f.status = &status
		}
	}
	if f.status == nil {
		return
	}
	for _, g := range f.status.Groups {
		f.groups = append(f.groups, &group{g})
	}
}

// Groups returns Cluster Autoscaler's.
func (f *Fleet) Groups() []autoscaler.Group {
	if f.status == nil {
		return nil
	}
	return f.status.Groups
}

// groupOf goes by names. Of the groups "web" and "web-spot", the node web-spot-1 is taken to be the latter's, and one in the pool web the former's.
func (f *Fleet) groupOf(node *v1.Node) (best *group) {
	rank := func(g *group) []int {
		if autoscaler.ShortName(g.Name) == nodeset.Pool(node) {
			return []int{1}
		}
		return []int{0, min(1, g.Health.Target), len(g.Name)}
	}
	for _, g := range f.groups {
		if autoscaler.SeemsToOwn(g.Name, node) && (best == nil || slices.Compare(rank(g), rank(best)) > 0) {
			best = g
		}
	}
	return best
}

func (g *group) source() string { return autoscaler.ClusterAutoscaler }

func (g *group) String() string { return "the node group " + autoscaler.ShortName(g.Name) }

func (g *group) obstacle(additions []sim.Addition) *Obstacle {
	size := g.Health.Target
	for _, added := range additions {
		size += added.Count
	}
	switch {
	case g.ScaleUp.Status == autoscaler.Backoff:
		o := &Obstacle{Trouble: Broken, Text: g.String() + " has failed to grow, and is backing off", Remedy: "put right what keeps " + g.String() + " from growing"}
		if why := g.ScaleUp.BackoffInfo.ErrorMessage; why != "" {
			o.Text += ": " + units.Quote(why)
		}
		return o
	case g.Health.Status == autoscaler.Unhealthy:
		return &Obstacle{Trouble: Broken, Text: g.String() + " is unhealthy, since too many of its nodes are not ready", Remedy: "repair or remove the unready nodes of " + g.String()}
	case g.Health.MaxSize == 0 || size <= g.Health.MaxSize:
		return nil
	}
	o := &Obstacle{
		Trouble: Full, Text: fmt.Sprintf("%s is at its maximum of %s", g, units.Count(g.Health.MaxSize, "node")),
		Remedy: fmt.Sprintf("raise the maximum size of %s from %d to %d", g, g.Health.MaxSize, size),
	}
	if !g.IsAtMaximum() {
		o.Text = fmt.Sprintf("%s may grow only from %d to its maximum of %s", g, g.Health.Target, units.Count(g.Health.MaxSize, "node"))
	}
	return o
}

// hasStopped reports whether Cluster Autoscaler's status is out of date.
func (f *Fleet) hasStopped() bool {
	return f.status != nil && !f.status.Time.IsZero() && f.hasPassed(autoscaler.StatusLife, f.status.Time)
}

// whyNoGroupGrows returns nil unless Cluster Autoscaler would buy nothing for a pod, whatever its groups are like.
func (f *Fleet) whyNoGroupGrows(pod *v1.Pod) *Obstacle {
	switch priority := corev1helper.PodPriority(pod); {
	case f.hasStopped():
		return &Obstacle{
			Trouble: Idle, Text: "it seems to have stopped, since it has not written its status after " + f.status.Time.UTC().Format("2006-01-02 15:04:05 MST"),
			Remedy: "check that Cluster Autoscaler is running, and read its log",
		}
	case f.status.IsUnhealthy:
		return &Obstacle{Trouble: Idle, Text: "it has halted, because too many of the cluster's nodes are not ready", Remedy: "repair or remove the nodes that are not ready"}
	case priority < autoscaler.DefaultPriorityCutoff:
		return &Obstacle{
			Trouble: Expendable, Text: fmt.Sprintf("the pod's priority of %d is under its cutoff, which is %d unless a flag has changed it", priority, autoscaler.DefaultPriorityCutoff),
			Remedy: fmt.Sprintf("give the pods a priority of at least %d, or lower the autoscaler's --expendable-pods-priority-cutoff", autoscaler.DefaultPriorityCutoff),
		}
	default:
		return nil
	}
}

// groupsAtZero returns those that have no ready node to show what they make, and that a pod does not rule out by naming another pool.
func (f *Fleet) groupsAtZero(pod *v1.Pod) (groups []*group) {
	for _, g := range f.groups {
		isRuledOut := false
		for key, value := range pod.Spec.NodeSelector {
			namesGroup := func(other *group) bool { return autoscaler.IsNamedAfter(other.Name, key, value) }
			isRuledOut = isRuledOut || (nodeset.NamesPool(key) && !namesGroup(g) && slices.ContainsFunc(f.groups, namesGroup))
		}
		if !isRuledOut && g.Health.MaxSize > 0 && g.Health.Target == g.Coming() {
			groups = append(groups, g)
		}
	}
	return groups
}
