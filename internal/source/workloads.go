package source

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// This file reads what it takes to replace running pods.

// ReadVictims tries to read what says how the scheduler chooses among the pods below some priority, and what becomes of
// those that it preempts: their budgets, their workloads, and what their replacements would need of the model. It fails only if ctx ends.
func (s *Source) ReadVictims(ctx context.Context, priority int32) error {
	pods := s.podOfEachWorkload(func(o fit.Occupant) bool { return o.Priority < priority })
	kinds := kindsOf(pods).Insert(catalog.PodDisruptionBudgets, catalog.PriorityClasses, catalog.RuntimeClasses, catalog.LimitRanges)
	s.TryReadIn(ctx, []string{metav1.NamespaceAll}, sets.List(kinds)...)

	gaps := maps.Clone(s.gaps)
	defer func() { s.gaps = gaps }() // The role of an earlier release may lack what only a replacement needs.
	samples, also := s.replacementsOf(pods)
	return s.ReadModel(ctx, samples, also...)
}

// ReadWorkloads reads the nodes, the running pods, some further kinds, and all that decides what
// would replace a pod and where that would fit. It fails only if ctx ends, and records any other failure as a gap.
func (s *Source) ReadWorkloads(ctx context.Context, further ...catalog.Kind) error {
	if err := s.ReadModel(ctx, nil, fit.Nodes, fit.Pods); err != nil || s.gaps[catalog.Nodes] != nil {
		return err
	}
	pods := s.podOfEachWorkload(func(fit.Occupant) bool { return true })
	kinds := kindsOf(pods).Insert(further...).Insert(catalog.Namespaces, catalog.LimitRanges, catalog.ResourceQuotas, catalog.PriorityClasses)
	for _, entry := range catalog.All() {
		if kinds.Has(entry.Kind) && !s.objects().IsWhole(entry.Kind, metav1.NamespaceAll) {
			s.Read(ctx, Query{Kind: entry.Kind})
		}
	}
	samples, also := s.replacementsOf(pods)
	if slices.ContainsFunc(samples, func(pod *v1.Pod) bool { return pod.Spec.RuntimeClassName != nil }) {
		s.Read(ctx, Query{Kind: catalog.RuntimeClasses})
	}
	return cmp.Or(s.ReadModel(ctx, samples, also...), ctx.Err())
}

// podOfEachWorkload leaves out the pods that have no controller.
func (s *Source) podOfEachWorkload(isWanted func(fit.Occupant) bool) map[workload.Key]fit.Occupant {
	pods := map[workload.Key]fit.Occupant{}
	for o := range s.cluster.PodsIn(metav1.NamespaceAll) {
		if o.OwnerKind != "" && isWanted(o) {
			pods[sim.KeyOf(o)] = o
		}
	}
	return pods
}

func kindsOf(workloads map[workload.Key]fit.Occupant) sets.Set[catalog.Kind] {
	kinds := sets.New[catalog.Kind]()
	for key := range workloads {
		if entry := catalog.Named(key.Kind); entry != nil && workload.Template(entry.New()) != nil && key.Kind != workload.Pod {
			kinds.Insert(entry.Kind)
		}
	}
	return kinds
}

// replacementsOf returns pods like those that would replace some, as far as that is known, and the kinds that their claims may need.
func (s *Source) replacementsOf(pods map[workload.Key]fit.Occupant) (samples []*v1.Pod, also []fit.Kind) {
	world := sim.New(sim.Options{Cluster: s.cluster})
	for key, o := range pods {
		var object catalog.Object
		if object = world.Stored(key); object != nil {
			samples = append(samples, sim.SampleOf(object))
		} else if pod := o.Pod(); pod != nil {
			samples, object = append(samples, pod), pod
		}
		if also == nil && workload.UsesClaims(object) {
			also = KindsForVolumes()
		}
	}
	return samples, also
}
