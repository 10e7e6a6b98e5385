package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// ReadRelated reads, from some namespaces, the objects that help to explain pods. It lists Events and
// Deployments even if there are no pods, since those show the pods that could not be created.
// It reads the rest only if the pods or the Events call for it. It fails only if ctx ends.
func (s *Source) ReadRelated(ctx context.Context, pods []*v1.Pod, namespaces []string) (*explain.Related, error) {
	if slices.Contains(namespaces, metav1.NamespaceAll) {
		namespaces = []string{metav1.NamespaceAll}
	}
	s.ReadIn(ctx, catalog.Events, namespaces)
	s.ReadIn(ctx, catalog.Deployments, namespaces)
	calledFor, autoscalers := whatIsCalledFor(s.objects(), pods)
	for _, entry := range catalog.Used(catalog.ForExplain) {
		if calledFor.Has(entry.Kind) {
			s.ReadIn(ctx, entry.Kind, namespaces)
		}
	}
	if len(pods) > 0 {
		s.ReadAutoscalers(ctx)
	}
	s.readAutoscalerEvents(ctx, autoscalers, namespaces)
	s.TryReadIn(ctx, namespaces, catalog.Workloads)
	s.readPreemptions(ctx, pods, namespaces)
	s.readForFixes(ctx, pods, namespaces)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("read events and workloads: %w", ctx.Err())
	}
	return RelatedTo(s.cluster, pods), nil
}

// readPreemptions reads the scheduler's Events on its victims, if a pod that it has refused may be the replacement of one.
func (s *Source) readPreemptions(ctx context.Context, pods []*v1.Pod, namespaces []string) {
	if !slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return len(pod.OwnerReferences) > 0 && conditions.StateOf(pod).IsDemand() }) {
		return
	}
	for _, namespace := range namespaces {
		s.TryRead(ctx, Query{Kind: catalog.Events, Namespace: namespace, FieldSelector: catalog.Events.Entry().SecondSelector})
	}
}

// readForFixes reads what a fix must heed, if there is anything to fix.
func (s *Source) readForFixes(ctx context.Context, pods []*v1.Pod, namespaces []string) {
	everywhere := []string{metav1.NamespaceAll}
	isCronJobs := func(event *v1.Event) bool { return event.InvolvedObject.Kind == workload.CronJob }
	if slices.ContainsFunc(store.Sorted[*v1.Event](s.objects()), isCronJobs) || s.objects().IsWhole(catalog.Jobs, namespaces[0]) {
		s.TryReadIn(ctx, namespaces, catalog.CronJobs)
	}
	pods = slices.Concat(pods, refusedPods(s.cluster))
	if len(pods) == 0 {
		return
	}
	s.TryReadIn(ctx, namespaces, catalog.ResourceQuotas, catalog.StatefulSets, catalog.PodDisruptionBudgets)
	if !s.TryRead(ctx, Query{Kind: catalog.LimitRanges}) { // Those of other namespaces bear on their DaemonSets.
		s.TryReadIn(ctx, namespaces, catalog.LimitRanges)
	}
	s.TryReadIn(ctx, everywhere, catalog.DaemonSets, catalog.PriorityClasses, catalog.RuntimeClasses, catalog.Namespaces)
	// A pod that has only a few nodes to go to may need another moved, which can be of any namespace.
	if slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return len(needs.NamedNodes(pod))+len(needs.AffinityTerms(&pod.Spec)) > 0 }) {
		s.TryReadIn(ctx, everywhere, catalog.Deployments, catalog.StatefulSets, catalog.PodDisruptionBudgets)
	}
}

// refusedPods returns a pod like those of each workload in cluster whose pods the API server may be refusing.
func refusedPods(cluster *fit.Cluster) (pods []*v1.Pod) {
	objects := (*store.Store)(cluster.Objects())
	add := func(object catalog.Object) {
		if workload.HasTemplate(object) {
			pods = append(pods, sim.SampleOf(object))
		}
	}
	for d := range store.All[*appsv1.Deployment](objects) {
		if workload.IsRefused(d) {
			add(d)
		}
	}
	for event := range store.All[*v1.Event](objects) {
		if entry := catalog.Named(event.InvolvedObject.Kind); entry != nil && event.Reason == catalog.FailedCreate {
			add(objects.Get(entry.Kind, subjectOf(event)))
		}
	}
	return pods
}

// RelatedTo returns the objects of cluster, without the Events about other pods than these, unless those were preempted.
func RelatedTo(cluster *fit.Cluster, pods []*v1.Pod) *explain.Related {
	before, after := (*store.Store)(cluster.Objects()), (*store.Store)(cluster.Objects())
	waiting := namesOf(pods)
	for event := range store.All[*v1.Event](before) {
		if event.InvolvedObject.Kind == "Pod" && event.Reason != catalog.Preempted && !waiting.Has(subjectOf(event)) {
			after.Delete(event)
		}
	}
	return (*explain.Related)(after)
}

func namesOf(pods []*v1.Pod) sets.Set[types.NamespacedName] {
	names := sets.New[types.NamespacedName]()
	for _, pod := range pods {
		names.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
	}
	return names
}

func subjectOf(event *v1.Event) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(event.InvolvedObject.Namespace, event.Namespace), Name: event.InvolvedObject.Name}
}

// whatIsCalledFor goes by the pods, the Events and the Deployments. It also returns the autoscalers that wrote of the pods.
func whatIsCalledFor(objects *store.Store, pods []*v1.Pod) (kinds sets.Set[catalog.Kind], autoscalers sets.Set[string]) {
	kinds, autoscalers = sets.New[catalog.Kind](), sets.New[string]()
	addWorkload := func(name string) {
		if name == "StatefulSet" || name == "DaemonSet" || name == "Job" {
			kinds.Insert(catalog.Named(name).Kind)
		}
	}
	for _, pod := range pods {
		addWorkload(explain.WorkloadOf(pod).Kind)
		if len(pod.Spec.ResourceClaims) > 0 {
			kinds.Insert(catalog.ResourceClaims, catalog.ResourceClaimTemplates, catalog.DeviceClasses)
		}
	}
	waiting := namesOf(pods)
	for event := range store.All[*v1.Event](objects) {
		switch kind, subject := event.InvolvedObject.Kind, subjectOf(event); {
		case kind == "Pod" && waiting.Has(subject):
			autoscalers.Insert(autoscaler.SourceOf(event))
		case event.Reason != catalog.FailedCreate:
		case kind == "ReplicaSet": // A Deployment repeats the refusal of its ReplicaSets, whose names add a hash to its own.
			subject.Name = subject.Name[:max(0, strings.LastIndex(subject.Name, "-"))]
			if objects.Get(catalog.Deployments, subject) == nil {
				kinds.Insert(catalog.ReplicaSets)
			}
		default:
			addWorkload(kind)
		}
	}
	return kinds, autoscalers
}
