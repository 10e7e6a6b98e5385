package explain

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// withCapacityApart gives the scheduler's words on storage capacity the root cause's code. Among [Causes] they are a [VolumeLimit].
func withCapacityApart(clauses []clause) []clause {
	clauses = slices.Clone(clauses)
	for i, c := range clauses {
		if c.Code == VolumeLimit && strings.Contains(c.text, "enough free storage") {
			clauses[i].Code = VolumeCapacity
		}
	}
	return clauses
}

func (view *clusterView) hasCapacityOf(class string) bool {
	for c := range store.All[*storagev1.CSIStorageCapacity](view.objects) {
		if c.StorageClassName == class {
			return true
		}
	}
	return false
}

func publishOrder(driver string) string {
	return "repair the provisioner of the CSI driver " + driver + " so that it publishes its capacity, or set storageCapacity: false in that CSIDriver"
}

func describeCapacity(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	s := b.Subject
	text := "on " + t.origin.Name + ", " + b.Detail
	switch {
	case s.Fault == fit.NotPublished && !facts.view.hasCapacityOf(s.Class):
		rep.newNode.ruleOut()
		text = fmt.Sprintf("the CSIDriver %s has storageCapacity: true, but has published no CSIStorageCapacity of the class %s, so the scheduler finds no node with room for the claim %s", s.Driver, s.Class, s.Claim)
	case s.Fault == fit.TooLarge && len(facts.eligible) > 1:
		text = fmt.Sprintf("on %s, the closest of the %d nodes that it may use, %s", t.origin.Name, len(facts.eligible), b.Detail)
	}
	if s.Fault == fit.TooLarge {
		text += " (" + units.Up(v1.ResourceStorage, units.Minus(*b.Needs, *b.Free)) + " short)"
	}
	rep.found(VolumeCapacity, s.Claim, text+describeSupplyElsewhere(facts.view, t, b))
}

func capacityRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	s := b.Subject
	switch {
	case t.isOnNewNode():
		return nil
	case s.Fault == fit.NotPublished && !facts.view.hasCapacityOf(s.Class):
		return []trial{t.waiving(b).with(FixVolume, costUnblock, publishOrder(s.Driver))}
	case s.Fault == fit.NotPublished:
		return []trial{t.waiving(b).with(FixVolume, costLastResort, fmt.Sprintf("give %s storage of the class %s, and see that the CSI driver %s runs there", t.node, s.Class, s.Driver))}
	}
	// Data needs its room more surely than a pod needs its cpu. So a smaller claim comes last, and is never much smaller.
	const leastShare = 0.5
	growthCost := costNewKind
	if len(candidatesWithSupply(facts.view, t, b)) > 0 {
		growthCost = costLastResort
	}
	u, free := facts.view.claimBehind(t.pod, b), *b.Free
	for _, other := range facts.view.claimsOf(t.pod) {
		if other.Name != u.Name && other.awaitsNode() && other.ClassName() == s.Class {
			free = units.Minus(free, *other.Claim.Spec.Resources.Requests.Storage())
		}
	}
	more := units.Up(v1.ResourceStorage, units.Minus(*b.Needs, free))
	grown := t.waiving(b).with(FixVolume, growthCost, fmt.Sprintf("add or free at least %s of the storage that the class %s has for %s", more, s.Class, t.node))
	if free.AsApproximateFloat64() < leastShare*b.Needs.AsApproximateFloat64() || u.Ephemeral || t.has(FixVolume) {
		return []trial{grown}
	}
	size, err := units.Parse(units.Down(v1.ResourceStorage, free))
	if err != nil {
		return []trial{grown}
	}
	isTooLarge := func(claim *v1.PersistentVolumeClaim) bool {
		class := volume.GetPersistentVolumeClaimClass(claim)
		return (class == s.Class || class == "") && claim.Spec.Resources.Requests.Storage().Equal(*b.Needs)
	}
	shrink := func(claim *v1.PersistentVolumeClaim) { claim.Spec.Resources.Requests[v1.ResourceStorage] = size }
	shrunk, _ := withClaimsRemade(facts, t, isTooLarge, shrink, costLastResort, "a request of "+size.String(), "that size")
	return []trial{grown, shrunk}
}

// describeUnreadCapacity says what a pod's claims ask of their drivers, where the model lacks the capacities.
func describeUnreadCapacity(facts *podFacts) (fact, order string) {
	const check = "see with kubectl get csistoragecapacities -A whether %s has published any capacity: if not, repair its provisioner, and if too little, add storage"
	for _, u := range facts.view.claimsOf(facts.pod) {
		if !u.awaitsNode() {
			continue
		}
		fact = fmt.Sprintf("the claim %s asks for %s of the class %s", u.Name, u.Claim.Spec.Resources.Requests.Storage(), u.ClassName())
		if !facts.view.knows(fit.CSIStorageCapacities) {
			fact += fmt.Sprintf(", and no CSIStorageCapacity of its driver %s was read: there may be none, or they were left out", u.provisioner())
		}
		return fact, fmt.Sprintf(check, u.provisioner())
	}
	return "", fmt.Sprintf(check, "the CSI driver")
}
