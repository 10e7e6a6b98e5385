package dump

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
)

// SaveAll is the command that saves all that a model needs, and the workloads and Events.
//
// kubectl leaves no trace of a kind that has no objects, so an absent kind may be
// empty or unsaved. But every cluster has namespaces and priority classes, and
// little else is saved with both. In a dump that has both, an absent kind is taken to be
// empty, unless another object shows that it is not.
const SaveAll = "kubectl get pods,nodes,namespaces,priorityclasses,pvc,pv,storageclasses,csidrivers,csinodes,volumeattachments," +
	"deployments,replicasets,statefulsets,daemonsets,jobs,events,limitranges,runtimeclasses -A -o json --show-managed-fields"

// model fills a [fit.Cluster] from a dump.
type model struct {
	cluster *fit.Cluster
	kinds   []fit.Kind
	// saw has the kinds that were saved. Pods count only if one of them has a node.
	saw sets.Set[fit.Kind]
	// implied has the kinds that the cluster must have, going by objects of other kinds.
	implied                        sets.Set[fit.Kind]
	sawNamespace, sawPriorityClass bool
	// stored counts what the cluster was given, other than nodes and waiting pods.
	stored int
}

type object interface {
	runtime.Object
	metav1.Object
}

// Fill makes later reads give cluster their objects of these kinds.
func (s *Reader) Fill(cluster *fit.Cluster, kinds []fit.Kind) {
	s.model = model{cluster: cluster, kinds: kinds, saw: sets.New[fit.Kind](), implied: sets.New[fit.Kind]()}
}

// Filled returns the cluster of [Reader.Fill], once the last input has been read.
// A kind that the inputs have at all is taken to be complete, unless they show otherwise.
func (s *Reader) Filled() *fit.Cluster {
	m := &s.model
	partial := map[fit.Kind]bool{fit.Pods: s.partial.Has("Pod"), fit.Nodes: s.partial.Has("Node")}
	for name := range s.partial {
		kind, _ := newObject("", name)
		partial[kind] = true
	}
	for _, kind := range m.kinds {
		if !partial[kind] && (m.saw.Has(kind) || (s.isWhole() && !m.implied.Has(kind))) {
			m.cluster.MarkComplete(kind)
		}
	}
	return m.cluster
}

// isWhole reports whether the inputs seem to come from [SaveAll]. A bundle has
// namespaces and priority classes too, but lacks other kinds.
func (s *Reader) isWhole() bool {
	return s.model.sawNamespace && s.model.sawPriorityClass && s.bundle.layout == noLayout
}

func (m *model) wants(kind fit.Kind) bool { return slices.Contains(m.kinds, kind) }

// apply stores or deletes an object, if its kind is wanted.
func (m *model) apply(kind fit.Kind, o object, deleted bool) {
	m.implied.Insert(impliedBy(o)...)
	switch {
	case !m.wants(kind):
	case deleted:
		m.cluster.Delete(o)
	default:
		m.cluster.Set(o)
		if pod, isPod := o.(*v1.Pod); !isPod || pod.Spec.NodeName != "" {
			m.saw.Insert(kind)
		}
	}
}

// addOther takes in an object that is neither a pod nor a node.
func (m *model) addOther(raw []byte, h header, kindName string, deleted bool) error {
	m.sawPriorityClass = m.sawPriorityClass || kindName == "PriorityClass"
	m.sawNamespace = m.sawNamespace || kindName == "Namespace"
	kind, o := newObject(h.APIVersion, kindName)
	if !m.wants(kind) {
		return nil
	}
	if err := json.Unmarshal(raw, o); err != nil {
		return fmt.Errorf("%s %s: %w", kindName, h.Metadata.Name, err)
	}
	if kind == fit.PersistentVolumeClaims {
		o.SetNamespace(cmp.Or(o.GetNamespace(), metav1.NamespaceDefault))
	}
	o.SetManagedFields(nil)
	m.apply(kind, o, deleted)
	m.stored++
	return nil
}

// addEmptyList takes in a raw API reply with no items, which does name its kind.
func (m *model) addEmptyList(h header) {
	if kind, _ := newObject(h.APIVersion, strings.TrimSuffix(h.Kind, "List")); m.wants(kind) {
		m.saw.Insert(kind)
	}
}

// newObject returns no kind for a custom resource of the same name.
func newObject(apiVersion, kindName string) (fit.Kind, object) {
	if group, _, grouped := strings.Cut(apiVersion, "/"); grouped && group != storagev1.GroupName {
		return "", nil
	}
	switch kindName {
	case "Namespace":
		return fit.Namespaces, &v1.Namespace{}
	case "PersistentVolumeClaim":
		return fit.PersistentVolumeClaims, &v1.PersistentVolumeClaim{}
	case "PersistentVolume":
		return fit.PersistentVolumes, &v1.PersistentVolume{}
	case "StorageClass":
		return fit.StorageClasses, &storagev1.StorageClass{}
	case "CSIDriver":
		return fit.CSIDrivers, &storagev1.CSIDriver{}
	case "CSINode":
		return fit.CSINodes, &storagev1.CSINode{}
	case "VolumeAttachment":
		return fit.VolumeAttachments, &storagev1.VolumeAttachment{}
	default:
		return "", nil
	}
}
