package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// claimUse is one of a pod's claims, with what it leads to.
type claimUse struct{ podclaims.Use }

func (view *clusterView) claimsOf(pod *v1.Pod) []claimUse {
	var uses []claimUse
	for _, use := range podclaims.Resolve(view.objects, pod) {
		uses = append(uses, claimUse{use})
	}
	return uses
}

// claimBehind returns the claim that a blocker is about. It has no name if the pod lacks that claim.
func (view *clusterView) claimBehind(pod *v1.Pod, b fit.Blocker) claimUse {
	for _, u := range view.claimsOf(pod) {
		if u.Name == b.Subject.Claim {
			return u
		}
	}
	return claimUse{}
}

// classNames returns the names of the StorageClasses, in order.
func (view *clusterView) classNames() []string {
	var names []string
	for _, class := range store.Sorted[*storagev1.StorageClass](view.objects) {
		names = append(names, class.Name)
	}
	return names
}

func (u claimUse) isUnbound() bool {
	return u.Claim != nil && u.Claim.Spec.VolumeName == "" && u.Claim.DeletionTimestamp == nil
}

// awaitsNode reports whether the claim will get a volume once the scheduler has chosen a node.
func (u claimUse) awaitsNode() bool { return u.isUnbound() && u.BindsLate() }

// chosenNode returns the node for which the scheduler has asked for the claim's volume, if it has.
func (u claimUse) chosenNode() string {
	if !u.isUnbound() {
		return ""
	}
	return u.Claim.Annotations[volume.AnnSelectedNode]
}

// provisioner returns the name of what should make the claim's volume, if anything should.
func (u claimUse) provisioner() string {
	if u.Class != nil && u.Class.Provisioner == volume.NotSupportedProvisioner {
		return ""
	}
	if u.Class != nil {
		return u.Class.Provisioner
	}
	return cmp.Or(u.Claim.Annotations[volume.AnnStorageProvisioner], u.Claim.Annotations[volume.AnnBetaStorageProvisioner])
}

// correctClaim finds a typo in the name of a claim, or in that of its class.
func correctClaim(facts *podFacts, rep *report, _ *fixList, t trial, b fit.Blocker) (trial, bool) {
	switch u := facts.view.claimBehind(t.pod, b); {
	case u.Claim == nil && !u.Ephemeral:
		var names []string
		for claim := range store.All[*v1.PersistentVolumeClaim](facts.view.objects) {
			if claim.Namespace == t.pod.Namespace {
				names = append(names, claim.Name)
			}
		}
		intended, ok := nearmiss.Of(u.Name, slices.Values(names))
		if !ok {
			return t, false
		}
		rep.newNode.ruleOut()
		rep.found(VolumeUnbound, u.Name, "the claim "+u.Name+" does not exist"+didYouMean(intended))
		corrected := t.editing(renameClaim(u.Name, intended))
		return corrected.with(FixVolume, costTypo, "change the claimName "+u.Name+" to "+intended), true
	case u.isUnbound() && u.Class == nil && u.ClassName() != "" && !t.has(FixVolume):
		intended, ok := nearmiss.Of(u.ClassName(), slices.Values(facts.view.classNames()))
		if !ok {
			return t, false
		}
		rep.newNode.ruleOut()
		rep.found(VolumeUnbound, u.Name, fmt.Sprintf("the StorageClass %s of the claim %s does not exist", u.ClassName(), u.Name)+didYouMean(intended))
		return withClass(facts, t, u, intended, costTypo), true
	default:
		return t, false
	}
}

// renameClaim returns an edit that makes every volume which names one claim name another.
func renameClaim(from, to string) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		for i := range spec.Volumes {
			if source := spec.Volumes[i].PersistentVolumeClaim; source != nil && source.ClaimName == from {
				source.ClaimName = to
			}
		}
	}
}

// withClaimsRemade replaces those of the workload's unbound claims that are wrong, since the spec of such a claim cannot be changed. It returns
// their names. The step's text is "create the claim again with <how>, and the StatefulSet with <what> in its volumeClaimTemplates".
func withClaimsRemade(facts *podFacts, t trial, isWrong func(*v1.PersistentVolumeClaim) bool, correct func(*v1.PersistentVolumeClaim), c cost, how, what string) (trial, sets.Set[string]) {
	var remade []runtime.Object
	names := sets.New[string]()
	for _, pod := range slices.Concat([]*v1.Pod{t.pod}, facts.target.waiting()) {
		for _, other := range facts.view.claimsOf(pod) {
			if other.isUnbound() && isWrong(other.Claim) && !names.Has(other.Name) {
				names.Insert(other.Name)
				claim := other.Claim.DeepCopy()
				correct(claim)
				remade = append(remade, claim)
			}
		}
	}
	noun := "claim"
	if len(names) > 1 {
		noun = "claims"
	}
	s := newStep(FixVolume, c, fmt.Sprintf("create the %s %s again with %s", noun, listOf(sets.List(names)), how))
	set, _ := facts.target.stored.(*appsv1.StatefulSet)
	switch {
	case set != nil && slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(claim v1.PersistentVolumeClaim) bool { return isWrong(&claim) }):
		s.text += ", and the StatefulSet with " + what + " in its volumeClaimTemplates"
		s.edit = func(e *edits) {
			templates := edited(e, set).Spec.VolumeClaimTemplates
			for i := range templates {
				if isWrong(&templates[i]) {
					correct(&templates[i])
				}
			}
		}
	case set == nil && facts.group.Workload.Kind == statefulSet:
		s.text += ", also in the StatefulSet's volumeClaimTemplates if it comes from there"
	}
	return t.setting(remade...).taking(s), names
}

// withClass gives another class to the workload's unbound claims that have that of u.
func withClass(facts *podFacts, t trial, u claimUse, class string, c cost) trial {
	wrong := u.ClassName()
	hasWrongClass := func(claim *v1.PersistentVolumeClaim) bool {
		return volume.GetPersistentVolumeClaimClass(claim) == wrong
	}
	reclass := func(claim *v1.PersistentVolumeClaim) {
		claim.Spec.StorageClassName = &class
		delete(claim.Annotations, v1.BetaStorageClassAnnotation)
	}
	t, names := withClaimsRemade(facts, t, hasWrongClass, reclass, c, "storageClassName: "+class, "that class")
	u.Class, _ = store.Get[*storagev1.StorageClass](facts.view.objects, "", class)
	if !u.BindsLate() {
		// Such a claim blocks until it has been provisioned, which the model cannot foresee.
		for _, b := range t.runFilters().Blockers {
			if b.Code == fit.VolumeUnbound && names.Has(b.Subject.Claim) {
				t = t.waiving(b)
			}
		}
	}
	return t
}

// describeClaimProblem says what is wrong with a claim, and what to do.
func describeClaimProblem(facts *podFacts, u claimUse, b fit.Blocker) (fact, remedy string) {
	the := "the claim " + u.Name
	switch {
	case u.Claim == nil && u.Ephemeral:
		return the + " of its ephemeral volume has not been created", "see why the controller manager cannot create " + the + ", such as for a quota on storage"
	case u.Claim == nil:
		return the + " does not exist", "create " + the + " in the namespace " + facts.pod.Namespace
	case u.Claim.DeletionTimestamp != nil:
		return the + " is being deleted", "let the deletion of " + the + " finish, by deleting the pods that use it, and create it again"
	case !u.isUnbound():
		return the + ": " + describeBrokenBinding(facts, u, b), "restore the volume of " + the + ", or replace the claim"
	case u.chosenNode() != "":
		return fmt.Sprintf("the volume of %s was asked for on %s, which cannot take the pod now", the, u.chosenNode()),
			"remove the annotation " + volume.AnnSelectedNode + " from " + the + ", so that the scheduler chooses again"
	case u.ClassName() == "":
		return the + " has no StorageClass, and no volume has been bound to it", "give " + the + " a StorageClass" + facts.view.classChoices() + ", or create a volume for it"
	case u.Class == nil:
		return fmt.Sprintf("the StorageClass %s of %s does not exist", u.ClassName(), the),
			fmt.Sprintf("create the StorageClass %s, or create %s again with another%s", u.ClassName(), the, facts.view.classChoices())
	case u.provisioner() == "":
		spare := facts.view.firstUnclaimed()[u.ClassName()]
		remedy = fmt.Sprintf("create a PersistentVolume of the class %s and at least %s, which the pod's nodes can reach", u.ClassName(), u.Claim.Spec.Resources.Requests.Storage())
		if spare != nil && spare.Status.Phase == v1.VolumeReleased {
			remedy = "remove the claimRef of " + spare.Name + " if this pod may have its old data, or " + remedy
		}
		return fmt.Sprintf("no free volume suits %s, and its StorageClass %s provisions none%s", the, u.ClassName(), describeUnsuitable(u, spare)), remedy
	case u.awaitsNode():
		return fmt.Sprintf("the StorageClass %s of %s allows only %s, and the pod may use no node there", u.ClassName(), the, describeTopologies(u.Class)),
			"add a node there, or create " + the + " again with another class"
	default:
		return describeProvisioning(facts.view, u), provisionerRemedy(u)
	}
}

// describeBrokenBinding says what is wrong with a claim that names its volume.
func describeBrokenBinding(facts *podFacts, u claimUse, b fit.Blocker) string {
	isMarkedBound := metav1.HasAnnotation(u.Claim.ObjectMeta, volume.AnnBindCompleted)
	isVolumeGone := u.Claim.Status.Phase == v1.ClaimBound && u.Volume == nil && facts.view.knows(fit.PersistentVolumes)
	switch {
	case u.Claim.Status.Phase == v1.ClaimLost:
		return fmt.Sprintf("has lost its volume %q", u.Claim.Spec.VolumeName)
	case u.IsForeignTo(facts.pod):
		return "has the name of its ephemeral volume, but does not belong to the pod"
	case !isMarkedBound && !isVolumeGone:
		return fmt.Sprintf("is not yet bound to its volume %q", u.Claim.Spec.VolumeName)
	default:
		return b.Detail
	}
}

func describeTopologies(class *storagev1.StorageClass) string {
	var alternatives []string
	for _, term := range class.AllowedTopologies {
		var all []string
		for _, r := range term.MatchLabelExpressions {
			all = append(all, needs.Describe(v1.NodeSelectorRequirement{Key: r.Key, Operator: v1.NodeSelectorOpIn, Values: r.Values}))
		}
		alternatives = append(alternatives, listOf(all))
	}
	return strings.Join(alternatives, " or ")
}

func (view *clusterView) classChoices() string {
	names := view.classNames()
	if len(names) == 0 {
		return ""
	}
	return " (there are " + listOf(names) + ")"
}

// firstUnclaimedByClass returns, of each class, the first by name of the volumes that are not bound.
func firstUnclaimedByClass(objects *store.Store) map[string]*v1.PersistentVolume {
	first := map[string]*v1.PersistentVolume{}
	for pv := range store.All[*v1.PersistentVolume](objects) {
		if other := first[pv.Spec.StorageClassName]; pv.Status.Phase != v1.VolumeBound && (other == nil || pv.Name < other.Name) {
			first[pv.Spec.StorageClassName] = pv
		}
	}
	return first
}

// describeUnsuitable says why a volume of the claim's class will not do.
func describeUnsuitable(u claimUse, first *v1.PersistentVolume) string {
	switch {
	case first == nil:
		return ""
	case first.Status.Phase == v1.VolumeReleased:
		return "; " + first.Name + " is Released, and still refers to its old claim"
	case first.Spec.Capacity.Storage().Cmp(*u.Claim.Spec.Resources.Requests.Storage()) < 0:
		return fmt.Sprintf("; %s has only %s", first.Name, first.Spec.Capacity.Storage())
	case !volume.CheckAccessModes(u.Claim, first):
		return "; " + first.Name + " lacks its access mode"
	case len(volumeRequirements(first)) > 0:
		return "; " + first.Name + " is tied to " + describeRequirements(volumeRequirements(first))
	default:
		return ""
	}
}

func describeClaim(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	if hasBlocker(t.waived, b) {
		return
	}
	u := facts.view.claimBehind(t.pod, b)
	if !u.awaitsNode() || u.provisioner() == "" || u.chosenNode() != "" {
		rep.newNode.ruleOut()
	}
	fact, _ := describeClaimProblem(facts, u, b)
	rep.found(VolumeUnbound, u.Name, fact)
}

func claimRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	u := facts.view.claimBehind(t.pod, b)
	_, remedy := describeClaimProblem(facts, u, b)
	if u.chosenNode() != "" {
		claim := u.Claim.DeepCopy()
		delete(claim.Annotations, volume.AnnSelectedNode)
		if freed := t.setting(claim); freed.clears(b) {
			return []trial{freed.taking(newStep(FixVolume, costUnblock, remedy).editing(func(e *edits) {
				delete(edited(e, u.Claim).Annotations, volume.AnnSelectedNode)
			}))}
		}
	}
	return []trial{t.waiving(b).with(FixVolume, costUnblock, remedy)}
}
