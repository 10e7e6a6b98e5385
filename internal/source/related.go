package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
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
	s.readAutoscalers(ctx, autoscalers, namespaces)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("read events and workloads: %w", ctx.Err())
	}
	return RelatedTo(s.cluster, pods), nil
}

// RelatedTo returns the objects of cluster, without the Events about other pods than these.
func RelatedTo(cluster *fit.Cluster, pods []*v1.Pod) *explain.Related {
	before, after := (*store.Store)(cluster.Objects()), (*store.Store)(cluster.Objects())
	waiting := namesOf(pods)
	for event := range store.All[*v1.Event](before) {
		if event.InvolvedObject.Kind == "Pod" && !waiting.Has(subjectOf(event)) {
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

// readAutoscalers reads what the autoscalers say outside the namespaces whose Events have been read.
func (s *Source) readAutoscalers(ctx context.Context, autoscalers sets.Set[string], namespaces []string) {
	readEvents := func(namespace, fieldSelector string) {
		if !slices.Contains(namespaces, metav1.NamespaceAll) && !slices.Contains(namespaces, namespace) {
			s.Read(ctx, Query{Kind: catalog.Events, Namespace: namespace, FieldSelector: fieldSelector})
		}
	}
	if autoscalers.Has(autoscaler.Karpenter) {
		readEvents(metav1.NamespaceDefault, "involvedObject.kind=NodeClaim") // It has no namespace, so its Events are there.
	}
	if autoscalers.Has(autoscaler.ClusterAutoscaler) {
		s.Read(ctx, Query{Kind: catalog.ConfigMaps})
		for status := range store.All[*v1.ConfigMap](s.objects()) {
			readEvents(status.Namespace, "involvedObject.name="+autoscaler.StatusName)
		}
	}
}
