package fit

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// spareVolumes are the existing volumes that a claim might get. A cluster may have
// a local one on each node, so they are filed by a label that a node must have.
type spareVolumes struct {
	// labelKeys are the labels that their affinities read.
	labelKeys []string
	byLabel   map[label][]*v1.PersistentVolume
	unfiled   []*v1.PersistentVolume
}

type label struct{ key, value string }

func (m *model) indexVolume(pv *v1.PersistentVolume) {
	if pv.Spec.ClaimRef == nil {
		m.unclaimed.Set(m.now, pv.Name, pv)
		return
	}
	others, _ := m.claimed.Get(claimOf(pv))
	m.claimed.Set(m.now, claimOf(pv), append(slices.Clip(others), pv))
}

func (m *model) unindexVolume(pv *v1.PersistentVolume) {
	if pv.Spec.ClaimRef == nil {
		m.unclaimed.Delete(m.now, pv.Name)
	} else if all, _ := m.claimed.Get(claimOf(pv)); len(all) > 1 {
		m.claimed.Set(m.now, claimOf(pv), without(slices.Clone(all), pv))
	} else {
		m.claimed.Delete(m.now, claimOf(pv))
	}
}

func claimOf(pv *v1.PersistentVolume) types.NamespacedName {
	return types.NamespacedName{Namespace: pv.Spec.ClaimRef.Namespace, Name: pv.Spec.ClaimRef.Name}
}

func (m *model) spareVolumesFor(claim *v1.PersistentVolumeClaim) spareVolumes {
	s := spareVolumes{byLabel: map[label][]*v1.PersistentVolume{}}
	class := volume.GetPersistentVolumeClaimClass(claim)
	promised, _ := m.claimed.Get(nameOf(claim))
	for _, pv := range slices.AppendSeq(slices.Clip(promised), m.unclaimed.Values()) {
		reserved := volume.IsVolumeBoundToClaim(pv, claim)
		if (pv.Spec.ClaimRef != nil && !reserved) || volume.GetPersistentVolumeClass(pv) != class {
			continue
		}
		terms := nodeTermsOf(pv)
		s.labelKeys = append(s.labelKeys, needs.LabelKeys(terms)...)
		// A volume that is reserved for the claim rules out all others, even where it is out of reach.
		if reserved || len(terms) != 1 || len(terms[0].MatchExpressions) == 0 || terms[0].MatchExpressions[0].Operator != v1.NodeSelectorOpIn {
			s.unfiled = append(s.unfiled, pv)
			continue
		}
		first := terms[0].MatchExpressions[0]
		for _, value := range first.Values {
			at := label{first.Key, value}
			s.byLabel[at] = append(s.byLabel[at], pv)
		}
	}
	slices.Sort(s.labelKeys)
	s.labelKeys = slices.Compact(s.labelKeys)
	return s
}

// near returns, by name, some volumes that include all that node can reach.
func (s spareVolumes) near(node *v1.Node) []*v1.PersistentVolume {
	volumes := slices.Clone(s.unfiled)
	for _, key := range s.labelKeys {
		volumes = append(volumes, s.byLabel[label{key, node.Labels[key]}]...)
	}
	slices.SortFunc(volumes, func(a, b *v1.PersistentVolume) int { return strings.Compare(a.Name, b.Name) })
	return volumes
}
