package fit

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/base/cow"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// volumeIndex finds the existing volumes that a claim might get. A cluster may have a
// local one on each node, so those that are spare are filed by a label that a node must have.
type volumeIndex struct {
	// Each volume is in one of these: on some shelves under its own name, or under that of its claim.
	unclaimed cow.Table[shelf, cow.Table[string, *v1.PersistentVolume]]
	claimed   cow.Table[types.NamespacedName, []*v1.PersistentVolume]
	// labelKeys counts, by class, the spare volumes whose affinities read each label.
	labelKeys cow.Table[string, cow.Table[string, int]]
	// supplies is replaced when a volume changes.
	supplies *supplyMemo
}

// shelf is for the spare volumes of a class that only nodes with a label can reach. With no key, it is for the rest.
type shelf struct{ class, key, value string }

func shelvesOf(pv *v1.PersistentVolume) (shelves []shelf) {
	class, terms := volume.GetPersistentVolumeClass(pv), nodeTermsOf(pv)
	if len(terms) != 1 || len(terms[0].MatchExpressions) == 0 || terms[0].MatchExpressions[0].Operator != v1.NodeSelectorOpIn {
		return []shelf{{class: class}}
	}
	first := terms[0].MatchExpressions[0]
	for _, value := range first.Values {
		shelves = append(shelves, shelf{class, first.Key, value})
	}
	return shelves
}

func (m *model) indexVolume(pv *v1.PersistentVolume) {
	m.supplies = &supplyMemo{}
	if pv.Spec.ClaimRef != nil {
		others, _ := m.claimed.Get(claimOf(pv))
		m.claimed.Set(m.now, claimOf(pv), append(slices.Clip(others), pv))
		return
	}
	m.countLabelKeys(pv, 1)
	for _, at := range shelvesOf(pv) {
		volumes, _ := m.unclaimed.Get(at)
		volumes.Set(m.now, pv.Name, pv)
		m.unclaimed.Set(m.now, at, volumes)
	}
}

func (m *model) unindexVolume(pv *v1.PersistentVolume) {
	m.supplies = &supplyMemo{}
	if pv.Spec.ClaimRef != nil {
		if all, _ := m.claimed.Get(claimOf(pv)); len(all) > 1 {
			m.claimed.Set(m.now, claimOf(pv), without(slices.Clone(all), pv))
		} else {
			m.claimed.Delete(m.now, claimOf(pv))
		}
		return
	}
	m.countLabelKeys(pv, -1)
	for _, at := range shelvesOf(pv) {
		volumes, _ := m.unclaimed.Get(at)
		volumes.Delete(m.now, pv.Name)
		if volumes.IsEmpty() {
			m.unclaimed.Delete(m.now, at)
		} else {
			m.unclaimed.Set(m.now, at, volumes)
		}
	}
}

func (m *model) countLabelKeys(pv *v1.PersistentVolume, sign int) {
	class := volume.GetPersistentVolumeClass(pv)
	counts, _ := m.labelKeys.Get(class)
	for _, key := range needs.LabelKeys(nodeTermsOf(pv)) {
		if count, _ := counts.Get(key); count+sign > 0 {
			counts.Set(m.now, key, count+sign)
		} else {
			counts.Delete(m.now, key)
		}
	}
	m.labelKeys.Set(m.now, class, counts)
}

func claimOf(pv *v1.PersistentVolume) types.NamespacedName {
	return types.NamespacedName{Namespace: pv.Spec.ClaimRef.Namespace, Name: pv.Spec.ClaimRef.Name}
}

// spareVolumes are the existing volumes that one claim might get.
type spareVolumes struct {
	index *volumeIndex
	class string
	// reserved has those that name the claim. One of them rules out all others, even where it is out of reach.
	reserved []*v1.PersistentVolume
	// labelKeys are the labels that their affinities read.
	labelKeys []string
}

func (m *model) spareVolumesFor(claim *v1.PersistentVolumeClaim) spareVolumes {
	s := spareVolumes{index: &m.volumeIndex, class: volume.GetPersistentVolumeClaimClass(claim)}
	promised, _ := m.claimed.Get(nameOf(claim))
	for _, pv := range promised {
		if volume.IsVolumeBoundToClaim(pv, claim) && volume.GetPersistentVolumeClass(pv) == s.class {
			s.reserved = append(s.reserved, pv)
			s.labelKeys = append(s.labelKeys, needs.LabelKeys(nodeTermsOf(pv))...)
		}
	}
	counts, _ := m.labelKeys.Get(s.class)
	for key := range counts.All() {
		s.labelKeys = append(s.labelKeys, key)
	}
	slices.Sort(s.labelKeys)
	s.labelKeys = slices.Compact(s.labelKeys)
	return s
}

// near returns, by name, some volumes that include all that node can reach.
func (s spareVolumes) near(node *v1.Node) []*v1.PersistentVolume {
	if s.index == nil {
		return nil
	}
	volumes := slices.Clone(s.reserved)
	take := func(at shelf) {
		shelved, _ := s.index.unclaimed.Get(at)
		volumes = slices.AppendSeq(volumes, shelved.Values())
	}
	take(shelf{class: s.class})
	for _, key := range s.labelKeys {
		take(shelf{s.class, key, node.Labels[key]})
	}
	slices.SortFunc(volumes, func(a, b *v1.PersistentVolume) int { return strings.Compare(a.Name, b.Name) })
	return volumes
}
