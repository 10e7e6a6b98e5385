package fit

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
)

const beingProvisioned = "the claim's volume is being provisioned for the node %q"

// lateClaim is a claim that gets its volume once the pod has a node.
type lateClaim struct {
	podclaims.Use
	// node is where the volume is being provisioned already, if promised is set.
	node     string
	promised bool
	spare    spareVolumes
}

// lateClaims returns them smallest first, the order in which the scheduler gives out volumes.
func (m *model) lateClaims(uses []podclaims.Use) []lateClaim {
	var claims []lateClaim
	for _, u := range uses {
		if !u.BindsLate() {
			continue
		}
		c := lateClaim{Use: u}
		if c.node, c.promised = u.Claim.Annotations[volume.AnnSelectedNode]; !c.promised {
			c.spare = m.spareVolumesFor(u.Claim)
		}
		claims = append(claims, c)
	}
	slices.SortStableFunc(claims, func(a, b lateClaim) int {
		return a.Claim.Spec.Resources.Requests.Storage().Cmp(*b.Claim.Spec.Resources.Requests.Storage())
	})
	return claims
}

// matchVolumes returns the existing volume that each claim would get on node, or nil.
func matchVolumes(claims []lateClaim, node *v1.Node) []*v1.PersistentVolume {
	matches := make([]*v1.PersistentVolume, len(claims))
	given := map[string]*v1.PersistentVolume{}
	for i, c := range claims {
		const delayBinding, attributesClasses = true, true
		// It fails only for an invalid selector, which matches no volume.
		matches[i], _ = volume.FindMatchingVolume(c.Claim, c.spare.near(node), node, given, delayBinding, attributesClasses)
		if matches[i] != nil {
			given[matches[i].Name] = matches[i]
		}
	}
	return matches
}

// supply is where a claim's volume would come from on some node.
type supply int

const (
	fromExisting supply = iota
	fromProvisioner
	noProvisioner
	notInAllowedTopology
)

func suppliesOn(claims []lateClaim, node *v1.Node) []supply {
	supplies := make([]supply, len(claims))
	for i, match := range matchVolumes(claims, node) {
		switch class := claims[i].Class; {
		case match != nil:
			supplies[i] = fromExisting
		case class.Provisioner == "" || class.Provisioner == volume.NotSupportedProvisioner:
			supplies[i] = noProvisioner
		case !isAllowed(class.AllowedTopologies, node):
			supplies[i] = notInAllowedTopology
		default:
			supplies[i] = fromProvisioner
		}
	}
	return supplies
}

func isAllowed(topologies []v1.TopologySelectorTerm, node *v1.Node) bool {
	isUnmet := func(r v1.TopologySelectorLabelRequirement) bool {
		value, ok := node.Labels[r.Key]
		return !ok || !slices.Contains(r.Values, value)
	}
	return len(topologies) == 0 || slices.ContainsFunc(topologies, func(t v1.TopologySelectorTerm) bool {
		return len(t.MatchLabelExpressions) > 0 && !slices.ContainsFunc(t.MatchLabelExpressions, isUnmet)
	})
}

// checkLateBinding wants a volume on the node for each late claim: one that exists
// and is spare, or else one that the claim's class may provision there.
func checkLateBinding(q *query) filter {
	claims := q.lateClaims(q.uses)
	if len(claims) == 0 {
		return nil
	}
	var keys []string
	capacities, byClass := make([]filter, len(claims)), map[string]int64{}
	for _, c := range claims {
		byClass[c.Class.Name] += c.Claim.Spec.Resources.Requests.Storage().Value()
	}
	for i, c := range claims {
		keys = append(keys, c.spare.labelKeys...)
		for _, t := range c.Class.AllowedTopologies {
			for _, r := range t.MatchLabelExpressions {
				keys = append(keys, r.Key)
			}
		}
		capacities[i] = q.capacityFor(c.Use, byClass[c.Class.Name])
	}
	suppliesOf := q.suppliesFor(claims, keys)
	knowsVolumes := q.isComplete(PersistentVolumes)

	return func(h *host, f *findings) {
		for i, supply := range suppliesOf(h) {
			c := &claims[i]
			refuse := func(far distance, format, name string) {
				f.block(far, func() Blocker { return q.claimBlocker(c.Use, fmt.Sprintf(format, name)) })
			}
			switch {
			case c.promised && c.node != h.name:
				refuse(lacking, beingProvisioned, c.node)
			case supply == fromExisting:
			case supply == fromProvisioner:
				if capacities[i] != nil {
					capacities[i](h, f)
				}
			case !knowsVolumes && !c.promised:
				f.skip(notRead(PersistentVolumes))
			case supply == noProvisioner:
				refuse(unsuited, "no spare volume here suits the claim, and its StorageClass %q provisions none", c.Class.Name)
			default:
				refuse(unsuited, "the node is outside the allowedTopologies of the claim's StorageClass %q", c.Class.Name)
			}
		}
	}
}

// bindLate changes the volumes, claims and capacities as placing pod on node would.
func (m *model) bindLate(pod *v1.Pod, node *v1.Node) {
	claims := m.lateClaims(podclaims.Resolve(&m.objects, pod))
	for i, match := range matchVolumes(claims, node) {
		switch c := claims[i]; {
		case match != nil:
			pv := match.DeepCopy()
			pv.Spec.ClaimRef = &v1.ObjectReference{Namespace: c.Claim.Namespace, Name: c.Claim.Name, UID: c.Claim.UID}
			m.set(pv)
		case !c.promised:
			claim := c.Claim.DeepCopy()
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, node.Name)
			m.set(claim)
			m.consume(c.Use, node)
		}
	}
}
