package fit

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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

// Kinds returns every kind, in the order in which they are best read.
// Later releases may add kinds.
func Kinds() []Kind {
	return []Kind{Nodes, Pods, Namespaces, PersistentVolumeClaims, PersistentVolumes, StorageClasses, CSIDrivers, CSINodes, VolumeAttachments}
}

// Lacks returns the kinds that a check of pods needs and that are not complete,
// in the order of [Kinds]. What has been read can show that more is needed, so a
// reader should ask again after each kind.
func (c *Cluster) Lacks(pods []*v1.Pod) []Kind {
	m := c.snapshot()
	needed := sets.New[Kind]()
	if len(pods) > 0 {
		needed.Insert(Nodes, Pods)
	}
	selective := m.antiAffinityByNamespaceLabels()
	for _, pod := range pods {
		if !needed.Has(Namespaces) && needsNamespaces(pod, selective) {
			needed.Insert(Namespaces)
		}
		needed.Insert(m.storageKindsFor(pod)...)
	}
	return slices.DeleteFunc(Kinds(), func(kind Kind) bool { return !needed.Has(kind) || m.complete.Has(kind) })
}

// antiAffinityByNamespaceLabels returns the terms of the model's pods that choose
// namespaces by their labels.
func (m *model) antiAffinityByNamespaceLabels() []term {
	var terms []term
	for _, g := range m.byAntiAffinity.all() {
		terms = append(terms, g.value...)
	}
	return slices.DeleteFunc(terms, func(t term) bool { return !t.readsNamespaceLabels() })
}

func needsNamespaces(pod *v1.Pod, ofOthers []term) bool {
	own, _ := parseTerms(pod, slices.Concat(affinityTermsOf(pod), antiAffinityTermsOf(pod)))
	return slices.ContainsFunc(own, term.readsNamespaceLabels) ||
		slices.ContainsFunc(ofOthers, func(t term) bool { return t.hasLabelsOf(pod.Labels) })
}

func (m *model) storageKindsFor(pod *v1.Pod) []Kind {
	var kinds []Kind
	refs := claimRefsOf(pod)
	if len(refs) > 0 {
		kinds = append(kinds, PersistentVolumeClaims)
	}
	for _, ref := range refs {
		if claim := m.claim(pod.Namespace, ref); claim != nil {
			kinds = append(kinds, PersistentVolumes)
			if claim.Spec.VolumeName == "" {
				kinds = append(kinds, StorageClasses)
			}
		}
	}
	volumes := m.attachables(nil, pod.Namespace, &holdings{claims: refs, disks: disksOf(pod)})
	if len(volumes) > 0 {
		kinds = append(kinds, CSIDrivers, CSINodes)
	}
	if slices.ContainsFunc(volumes, m.isLimitedSomewhere) { // The volumes of other pods count too.
		kinds = append(kinds, PersistentVolumeClaims, PersistentVolumes, StorageClasses, VolumeAttachments)
	}
	return kinds
}
