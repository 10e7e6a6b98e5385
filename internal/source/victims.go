package source

import (
	"context"
	"maps"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// ReadVictims tries to read what says how the scheduler chooses among the pods below some priority, and what becomes of
// those that it preempts: their budgets, their workloads, and what their replacements would need of the model. It fails only if ctx ends.
func (s *Source) ReadVictims(ctx context.Context, priority int32) error {
	keys := sets.New[workload.Key]()
	for o := range s.cluster.PodsIn(metav1.NamespaceAll) {
		if o.Priority < priority && o.OwnerKind != "" {
			keys.Insert(sim.KeyOf(o))
		}
	}
	kinds := sets.New(catalog.PodDisruptionBudgets, catalog.PriorityClasses, catalog.RuntimeClasses, catalog.LimitRanges)
	for key := range keys {
		if entry := catalog.Named(key.Kind); entry != nil && entry.Kind != catalog.Nodes {
			kinds.Insert(entry.Kind)
		}
	}
	s.TryReadIn(ctx, []string{metav1.NamespaceAll}, sets.List(kinds)...)

	world := sim.New(sim.Options{Cluster: s.cluster})
	var samples []*v1.Pod
	var also []fit.Kind
	for key := range keys {
		if stored := world.Stored(key); stored != nil {
			samples = append(samples, sim.SampleOf(stored))
			if also == nil && workload.UsesClaims(stored) {
				also = KindsForVolumes()
			}
		}
	}
	gaps := maps.Clone(s.gaps)
	defer func() { s.gaps = gaps }() // The role of an earlier release may lack what only a replacement needs.
	return s.ReadModel(ctx, samples, also...)
}
