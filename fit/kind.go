package fit

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// Kind is a kind of object that a [Cluster] takes, named as in RBAC.
type Kind string

// The kinds.
const (
	Nodes                  Kind = "nodes"
	Pods                   Kind = "pods"
	Namespaces             Kind = "namespaces"
	PersistentVolumeClaims Kind = "persistentvolumeclaims"
	PersistentVolumes      Kind = "persistentvolumes"
	StorageClasses         Kind = "storageclasses"
	CSIDrivers             Kind = "csidrivers"
	CSINodes               Kind = "csinodes"
	VolumeAttachments      Kind = "volumeattachments"
)

// Further kinds, which are not among [Kinds]. Without one, an answer that needs it is [Unknown].
const (
	// CSIStorageCapacities are for a volume that has yet to be made, if its driver reports its capacity.
	CSIStorageCapacities Kind = "csistoragecapacities"
	// The rest are for the package dra.
	DeviceClasses          Kind = "deviceclasses"
	ResourceClaims         Kind = "resourceclaims"
	ResourceClaimTemplates Kind = "resourceclaimtemplates"
	ResourceSlices         Kind = "resourceslices"
	DeviceTaintRules       Kind = "devicetaintrules"
)

// Kinds returns the first list of kinds above, in the order in which they are best read. The list
// never grows, so a program that reads these and calls MarkComplete(Kinds()...) does not
// declare empty a kind that a later release learns to use.
func Kinds() []Kind {
	return []Kind{Nodes, Pods, Namespaces, PersistentVolumeClaims, PersistentVolumes, StorageClasses, CSIDrivers, CSINodes, VolumeAttachments}
}

// Lacks returns those of [Kinds] that a check of pods needs and that are not complete,
// in that order. What has been read can show that more is needed, so a
// reader should ask again after each kind.
func (c *Cluster) Lacks(pods []*v1.Pod) []Kind {
	m := c.snapshot()
	pods = podset.WithoutNil(pods)
	needed := sets.New[Kind]()
	if len(pods) > 0 {
		needed.Insert(Nodes, Pods)
	}
	selective := m.antiAffinityByNamespaceLabels()
	drivers := sets.New[string]()
	for _, pod := range pods {
		if !needed.Has(Namespaces) && needsNamespaces(pod, selective) {
			needed.Insert(Namespaces)
		}
		needed.Insert(m.kindsForClaims(pod)...)
		for _, a := range m.attachablesOf(pod) {
			drivers.Insert(a.driver)
		}
	}
	for driver := range drivers {
		needed.Insert(CSIDrivers, CSINodes)
		if m.isLimitedSomewhere(driver) {
			needed.Insert(attachmentKinds()...)
		}
	}
	return slices.DeleteFunc(Kinds(), func(kind Kind) bool { return !needed.Has(kind) || m.isComplete(kind) })
}

// antiAffinityByNamespaceLabels returns the terms of the model's pods that choose
// namespaces by their labels.
func (m *model) antiAffinityByNamespaceLabels() []term {
	var terms []term
	for _, g := range m.byAntiAffinity.All() {
		terms = append(terms, g.value...)
	}
	return slices.DeleteFunc(terms, func(t term) bool { return !t.readsNamespaceLabels() })
}

func needsNamespaces(pod *v1.Pod, ofOthers []term) bool {
	own, _ := parseTerms(pod, slices.Concat(needs.AffinityTerms(&pod.Spec), needs.AntiAffinityTerms(&pod.Spec)))
	return slices.ContainsFunc(own, term.readsNamespaceLabels) ||
		slices.ContainsFunc(ofOthers, func(t term) bool { return t.hasLabelsOf(pod.Labels) })
}

func (m *model) kindsForClaims(pod *v1.Pod) (kinds []Kind) {
	for _, ref := range podclaims.Refs(pod) {
		kinds = append(kinds, PersistentVolumeClaims)
		if claim := m.claim(pod.Namespace, ref); claim != nil {
			kinds = append(kinds, PersistentVolumes)
			if claim.Spec.VolumeName == "" {
				kinds = append(kinds, StorageClasses)
			}
		}
	}
	return kinds
}
