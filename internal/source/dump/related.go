package dump

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
)

// related fills an [explain.Related] from a dump, and notes what the dump has.
type related struct {
	// objects is nil unless they are wanted.
	objects    *explain.Related
	kinds      sets.Set[string]
	namespaces sets.Set[string]
	// workloads has the namespaces in which each is.
	workloads map[explain.Workload][]string
	// damaged has the first error of each kind. Such an object only makes the answers poorer, so the read goes on.
	damaged map[string]error
	stored  int
}

func newRelated() related {
	return related{kinds: sets.New[string](), namespaces: sets.New[string](), workloads: map[explain.Workload][]string{}, damaged: map[string]error{}}
}

// KeepRelated makes later reads keep what [Reader.Related] returns.
func (s *Reader) KeepRelated() { s.related.objects = &explain.Related{} }

// Related returns the Events, workloads and devices, once the last input has been read.
// A kind that the inputs have at all is taken to be complete, unless it is in damaged.
func (s *Reader) Related() (objects *explain.Related, damaged map[string]error) {
	r := &s.related
	if r.objects == nil {
		return &explain.Related{}, nil
	}
	if s.isWhole() && r.kinds.Has("Event") {
		r.kinds.Insert("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")
	}
	for kind := range r.kinds {
		if s.hasAll(kind) {
			r.objects.MarkComplete(kind)
		}
	}
	return r.objects, r.damaged
}

// HasNamespace reports whether the inputs have a namespace, or anything in it.
func (s *Reader) HasNamespace(name string) bool { return s.related.namespaces.Has(name) }

// NamespacesOf returns those in which the inputs have a workload, and whether they have all of its kind.
func (s *Reader) NamespacesOf(w explain.Workload) (namespaces []string, hasKind bool) {
	return s.related.workloads[w], s.hasAll(w.Kind)
}

func (s *Reader) hasAll(kind string) bool {
	return s.related.kinds.Has(kind) && s.related.damaged[kind] == nil && !s.partial.Has(kind)
}

func (r *related) noteNamespace(h header, kind string) {
	if kind == "Namespace" {
		r.namespaces.Insert(h.Metadata.Name)
	} else if h.Metadata.Namespace != "" || kind == "Pod" {
		r.namespaces.Insert(cmp.Or(h.Metadata.Namespace, metav1.NamespaceDefault))
	}
}

func (r *related) add(raw []byte, h header, kind string, deleted bool) {
	o := newRelatedObject(h, kind)
	if r.objects == nil || o == nil || deleted {
		return
	}
	if err := json.Unmarshal(raw, o); err != nil {
		if r.damaged[kind] == nil {
			r.damaged[kind] = fmt.Errorf("%s %s: %w", kind, h.Metadata.Name, err)
		}
		return
	}
	o.SetNamespace(cmp.Or(o.GetNamespace(), metav1.NamespaceDefault))
	r.objects.Set(o)
	r.kinds.Insert(kind)
	if kind != "Event" {
		w := explain.Workload{Kind: kind, Name: o.GetName()}
		r.workloads[w] = append(r.workloads[w], o.GetNamespace())
		r.stored++
	}
}

// newRelatedObject returns nil for what explains nothing, and for a custom resource of the same name.
func newRelatedObject(h header, kind string) object {
	inGroup := func(group string, o object) object {
		if h.APIVersion != "" && !strings.HasPrefix(h.APIVersion+"/", group+"/") {
			return nil
		}
		return o
	}
	switch kind {
	case "Event":
		if h.Regarding {
			return inGroup(eventsv1.GroupName, &eventsv1.Event{})
		}
		return inGroup("v1", &v1.Event{})
	case "ConfigMap":
		if h.Metadata.Name != autoscaler.StatusName {
			return nil
		}
		return inGroup("v1", &v1.ConfigMap{})
	case "Deployment":
		return inGroup(appsv1.GroupName, &appsv1.Deployment{})
	case "ReplicaSet":
		return inGroup(appsv1.GroupName, &appsv1.ReplicaSet{})
	case "StatefulSet":
		return inGroup(appsv1.GroupName, &appsv1.StatefulSet{})
	case "DaemonSet":
		return inGroup(appsv1.GroupName, &appsv1.DaemonSet{})
	case "Job":
		return inGroup(batchv1.GroupName, &batchv1.Job{})
	case "CronJob":
		return inGroup(batchv1.GroupName, &batchv1.CronJob{})
	// In the betas a request has another shape, so a claim is known to exist, but not its classes.
	case "ResourceClaim":
		return inGroup(resourcev1.GroupName, &resourcev1.ResourceClaim{})
	case "ResourceClaimTemplate":
		return inGroup(resourcev1.GroupName, &resourcev1.ResourceClaimTemplate{})
	case "DeviceClass":
		return inGroup(resourcev1.GroupName, &resourcev1.DeviceClass{})
	default:
		return nil
	}
}
