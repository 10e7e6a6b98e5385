package lister

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
)

// RelatedOptions configure [FetchRelated]. The zero value is valid.
type RelatedOptions struct {
	// Namespaces are those in which to look. The default is all. They must include those of the pods.
	Namespaces []string
}

// FetchRelated reads, once, the objects that help to explain pods: see [explain.Related].
// It lists Events and Deployments even if there are no pods, since those show the pods
// that could not be created. It reads the rest only if the pods or the Events call for it.
//
// What cannot be read has its error in unread, under its name in RBAC, such as "events".
// FetchRelated itself fails only if ctx ends, or if client is nil.
func FetchRelated(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod, options RelatedOptions) (related *explain.Related, unread map[string]error, err error) {
	if client == nil {
		return nil, nil, fmt.Errorf("%w: a client is required", ErrInvalidOptions)
	}
	r := &relatedReader{
		client: client, related: &explain.Related{}, unread: map[string]error{}, namespaces: options.Namespaces,
		wanted: sets.New[string](), refusedSets: sets.New[string](), sources: sets.New[string](), waiting: sets.New[string](),
	}
	if len(r.namespaces) == 0 || slices.Contains(r.namespaces, metav1.NamespaceAll) {
		r.namespaces = []string{metav1.NamespaceAll}
	}
	for _, pod := range pods {
		r.notePod(pod)
	}
	r.readKind(ctx, "Event")
	r.readKind(ctx, "Deployment")
	if r.refusedSets.Len() > 0 {
		r.wanted.Insert("ReplicaSet")
	}
	for _, kind := range []string{"ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ResourceClaim", "ResourceClaimTemplate", "DeviceClass"} {
		if r.wanted.Has(kind) {
			r.readKind(ctx, kind)
		}
	}
	r.readAutoscalers(ctx)
	if ctx.Err() != nil {
		return nil, nil, fmt.Errorf("read events and workloads: %w", ctx.Err())
	}
	return r.related, r.unread, nil
}

type relatedReader struct {
	client     kubernetes.Interface
	namespaces []string
	related    *explain.Related
	unread     map[string]error

	// waiting has the pods as "namespace/name", and sources the autoscalers that wrote of them.
	waiting, sources sets.Set[string]
	// wanted has the kinds that are called for.
	wanted sets.Set[string]
	// refusedSets has the ReplicaSets whose pods were refused, as "namespace/name" without
	// any hash, until a Deployment of that name is found to speak for them.
	refusedSets sets.Set[string]
	// statusNamespace is where Cluster Autoscaler's status was found.
	statusNamespace string
}

func (r *relatedReader) notePod(pod *v1.Pod) {
	r.waiting.Insert(pod.Namespace + "/" + pod.Name)
	if kind := explain.WorkloadOf(pod).Kind; kind == "StatefulSet" || kind == "DaemonSet" || kind == "Job" {
		r.wanted.Insert(kind)
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		r.wanted.Insert("ResourceClaim", "ResourceClaimTemplate", "DeviceClass")
	}
}

func (r *relatedReader) visit(object runtime.Object) {
	switch o := object.(type) {
	case *v1.Event:
		about := o.InvolvedObject
		switch {
		case about.Kind == "Pod" && !r.waiting.Has(o.Namespace+"/"+about.Name):
			return
		case about.Kind == "Pod":
			r.sources.Insert(autoscaler.SourceOf(o))
		case o.Reason == "FailedCreate" && about.Kind == "ReplicaSet":
			r.refusedSets.Insert(o.Namespace + "/" + about.Name[:max(0, strings.LastIndex(about.Name, "-"))])
		case o.Reason == "FailedCreate":
			r.wanted.Insert(about.Kind)
		}
	case *appsv1.Deployment:
		r.refusedSets.Delete(o.Namespace + "/" + o.Name)
	case *v1.ConfigMap:
		r.statusNamespace = o.Namespace
	}
	r.related.Set(object)
}

func (r *relatedReader) readKind(ctx context.Context, kind string) {
	namespaces := r.namespaces
	if kind == "DeviceClass" {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		if !r.read(ctx, feed.Related(r.client, kind, namespace)) {
			return
		}
	}
	r.related.MarkComplete(kind)
}

// read reports whether it read all of c. A kind that the API server does not serve is no error.
func (r *relatedReader) read(ctx context.Context, c feed.Collection) bool {
	_, err := c.Each(ctx, func() {}, r.visit)
	if err != nil && !apierrors.IsNotFound(err) {
		r.unread[c.Resource] = err
	}
	return err == nil
}

// readAutoscalers reads what the autoscalers say outside the pods' namespaces.
func (r *relatedReader) readAutoscalers(ctx context.Context) {
	readEvents := func(namespace, fieldSelector string) {
		if r.namespaces[0] != metav1.NamespaceAll && !slices.Contains(r.namespaces, namespace) {
			c := feed.Related(r.client, "Event", namespace)
			c.FieldSelector = fieldSelector
			r.read(ctx, c)
		}
	}
	if r.sources.Has(autoscaler.Karpenter) {
		readEvents(metav1.NamespaceDefault, "involvedObject.kind=NodeClaim") // It has no namespace, so its Events are there.
	}
	if !r.sources.Has(autoscaler.ClusterAutoscaler) {
		return
	}
	if !r.read(ctx, feed.Related(r.client, "ConfigMap", metav1.NamespaceAll)) {
		// A narrower role may still allow the usual place.
		if status, err := r.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, autoscaler.StatusName, metav1.GetOptions{}); err == nil {
			delete(r.unread, "configmaps")
			r.visit(status)
		}
	}
	if r.statusNamespace != "" {
		readEvents(r.statusNamespace, "involvedObject.name="+autoscaler.StatusName)
	}
}
