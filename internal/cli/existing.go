package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unschedwatch/unschedwatch/internal/app/manifest"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
)

// existing gathers what a cluster has that bears on some manifests, beyond what the model takes.
type existing struct {
	*manifest.Objects
	// namesakes are the workloads that would roll out. namespaces are those of all the manifests' workloads.
	namesakes  []manifest.Key
	namespaces sets.Set[string]
	// withDaemonSets is set if a node type needs to be given their pods.
	withDaemonSets bool
}

func newExisting(added *manifest.Objects, withDaemonSets bool) *existing {
	e := &existing{Objects: manifest.NewObjects(metav1.NamespaceDefault), namespaces: sets.New[string](), withDaemonSets: withDaemonSets}
	for _, key := range added.Workloads() {
		e.namespaces.Insert(key.Namespace)
		if slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, key.Kind) {
			e.namesakes = append(e.namesakes, key)
		}
	}
	return e
}

func (e *existing) isNeeded() bool { return e.namespaces.Len() > 0 || e.withDaemonSets }

// take is shown the objects of a dump.
func (e *existing) take(o dump.Object) error {
	isPolicy := slices.Contains([]string{"LimitRange", "RuntimeClass", "PriorityClass"}, o.Kind)
	isNamesake := slices.Contains(e.namesakes, manifest.Key{Kind: o.Kind, Namespace: cmp.Or(o.Namespace, metav1.NamespaceDefault), Name: o.Name})
	if !isNamesake && (!isPolicy || !e.isNeeded()) && (o.Kind != "DaemonSet" || !e.withDaemonSets) {
		return nil
	}
	object, _, err := manifest.Decode(o.Kind, o.JSON)
	if object != nil {
		e.MarkComplete(o.Kind)
		_ = e.Add(object) // A workload that was saved without its template counts as not read.
	}
	return err
}

// fetch returns the errors of what it could not read, by resource.
func (e *existing) fetch(ctx context.Context, client kubernetes.Interface) map[string]error {
	unread := map[string]error{}
	list := func(resource string, request *rest.Request) {
		object, err := request.Resource(resource).Do(ctx).Get()
		if err == nil {
			err = meta.EachListItem(object, e.Add)
		}
		if err != nil {
			unread[resource] = err
		}
	}
	if !e.isNeeded() {
		return unread
	}
	list("runtimeclasses", client.NodeV1().RESTClient().Get())
	list("priorityclasses", client.SchedulingV1().RESTClient().Get())
	namespaces := sets.List(e.namespaces)
	if e.withDaemonSets {
		list("daemonsets", client.AppsV1().RESTClient().Get())
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		list("limitranges", client.CoreV1().RESTClient().Get().NamespaceIfScoped(namespace, namespace != ""))
	}
	for _, key := range e.namesakes { // As a list, so that the right to list is the only one needed.
		named := client.AppsV1().RESTClient().Get().Namespace(key.Namespace).Param("fieldSelector", fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name).String())
		list(strings.ToLower(key.Kind)+"s", named)
	}
	for kind, resource := range map[string]string{"RuntimeClass": "runtimeclasses", "PriorityClass": "priorityclasses", "LimitRange": "limitranges"} {
		if unread[resource] == nil {
			e.MarkComplete(kind)
		}
	}
	return unread
}
