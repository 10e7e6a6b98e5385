package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// target is the workload that a group's fixes are to get running.
type target struct {
	view *clusterView
	// key is that of the oldest pod's workload. keys has those of all the group's pods, which are several for a CronJob.
	key  workload.Key
	keys []workload.Key
	// named is what the group calls it.
	named Workload
	// stored is nil if its template is not known.
	stored catalog.Object
	// isLeftOut is set if larger groups have taken all of the simulations.
	isLeftOut bool
}

func newTarget(view *clusterView, g *Group, key workload.Key) *target {
	t := &target{view: view, key: key, keys: []workload.Key{key}, named: g.Workload, stored: view.world.Stored(key)}
	for _, pod := range g.Pods {
		if other := workload.Of(pod); !slices.Contains(t.keys, other) {
			t.keys = append(t.keys, other)
		}
	}
	return t
}

// template returns nil if that is not known.
func (t *target) template() *v1.PodSpec {
	if t.stored == nil {
		return nil
	}
	return &workload.Template(t.stored).Spec
}

// waiting returns all of its pods that wait, whatever their group.
func (t *target) waiting() (pods []*v1.Pod) {
	for _, key := range t.keys {
		pods = append(pods, t.view.world.Waiting(key)...)
	}
	return pods
}
