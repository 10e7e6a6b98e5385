package source

import (
	"context"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// nodeClaimEvents are in the namespace default, since a NodeClaim has none.
const nodeClaimEvents = "involvedObject.kind=NodeClaim"

// ReadAutoscalers tries to read Karpenter's NodePools and NodeClaims, and Cluster Autoscaler's status. It looks for
// that in kube-system, and wherever the model has a pod that is named after the autoscaler. A search of all
// namespaces could make the API server read every ConfigMap. What has been tried once is not tried again.
func (s *Source) ReadAutoscalers(ctx context.Context) {
	tryOnce := func(query Query) bool {
		if s.triedForAutoscalers.Has(query) {
			return false
		}
		s.triedForAutoscalers.Insert(query)
		return s.TryRead(ctx, query)
	}
	if tryOnce(Query{Kind: catalog.NodePools}) {
		tryOnce(Query{Kind: catalog.NodeClaims})
		tryOnce(Query{Kind: catalog.Events, Namespace: metav1.NamespaceDefault, FieldSelector: nodeClaimEvents})
	}
	s.noteUnreadPools()
	tryOnce(Query{Kind: catalog.ConfigMaps, Namespace: metav1.NamespaceSystem})
	if len(store.Sorted[*v1.ConfigMap](s.objects())) > 0 {
		return
	}
	for o := range s.cluster.PodsIn(metav1.NamespaceAll) {
		if strings.Contains(o.OwnerName, autoscaler.ClusterAutoscaler) {
			tryOnce(Query{Kind: catalog.ConfigMaps, Namespace: o.Namespace})
		}
	}
}

// noteUnreadPools is silent unless the nodes show that Karpenter is in use.
func (s *Source) noteUnreadPools() {
	objects := s.objects()
	if s.hasNotedPools || objects.IsWhole(catalog.NodePools, metav1.NamespaceAll) || len(store.Sorted[*custom.NodePool](objects)) > 0 {
		return
	}
	if s.hasNotedPools = slices.ContainsFunc(s.cluster.Nodes(), func(node *v1.Node) bool { return node.Labels[custom.NodePoolLabel] != "" }); s.hasNotedPools {
		s.Notef("Some nodes are Karpenter's, but its nodepools and nodeclaims were not read. So its limits, and the nodes that are coming, are not known.")
	}
}

// readAutoscalerEvents reads what the autoscalers say outside the namespaces whose Events have been read.
func (s *Source) readAutoscalerEvents(ctx context.Context, autoscalers sets.Set[string], namespaces []string) {
	readEvents := func(namespace, fieldSelector string) {
		if !slices.Contains(namespaces, metav1.NamespaceAll) && !slices.Contains(namespaces, namespace) {
			s.Read(ctx, Query{Kind: catalog.Events, Namespace: namespace, FieldSelector: fieldSelector})
		}
	}
	if autoscalers.Has(autoscaler.Karpenter) && !s.objects().IsWhole(catalog.NodePools, metav1.NamespaceAll) {
		readEvents(metav1.NamespaceDefault, nodeClaimEvents)
	}
	if autoscalers.Has(autoscaler.ClusterAutoscaler) {
		s.Read(ctx, Query{Kind: catalog.ConfigMaps})
		for status := range store.All[*v1.ConfigMap](s.objects()) {
			readEvents(status.Namespace, "involvedObject.name="+autoscaler.StatusName)
		}
	}
}

// LastSeenAutoscaling returns the latest time in the objects of an autoscaler, the Events and some pods, or zero if there is no
// autoscaler's object. It stands for the time of a dump that states none, since by the real clock every autoscaler would seem to have stopped.
func (s *Source) LastSeenAutoscaling(pods []*v1.Pod) (last time.Time) {
	objects := s.objects()
	note := func(at time.Time) {
		if at.After(last) {
			last = at
		}
	}
	for status := range store.All[*v1.ConfigMap](objects) {
		note(autoscaler.ParseStatus(status).Time)
	}
	for pool := range store.All[*custom.NodePool](objects) {
		note(pool.CreationTimestamp.Time)
	}
	if last.IsZero() {
		return last
	}
	for claim := range store.All[*custom.NodeClaim](objects) {
		note(claim.CreationTimestamp.Time)
	}
	for event := range store.All[*v1.Event](objects) {
		note(autoscaler.LastSeen(event))
	}
	for _, pod := range pods {
		note(conditions.TransitionTime(pod))
	}
	return last
}
