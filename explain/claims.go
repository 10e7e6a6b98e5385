package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// claimUse is one of a pod's claims, with what it leads to.
type claimUse struct{ podclaims.Use }

func (s *survey) claimsOf(pod *v1.Pod) []claimUse {
	var uses []claimUse
	for _, use := range podclaims.Resolve(s.objects, pod) {
		uses = append(uses, claimUse{use})
	}
	return uses
}

// claimBehind returns the claim that a blocker is about. It has no name if the pod lacks that claim.
func (s *survey) claimBehind(pod *v1.Pod, b fit.Blocker) claimUse {
	for _, u := range s.claimsOf(pod) {
		if u.Name == b.Subject.Claim {
			return u
		}
	}
	return claimUse{}
}

// classNames returns the names of the StorageClasses, in order.
func (s *survey) classNames() []string {
	var names []string
	for _, class := range store.Sorted[*storagev1.StorageClass](s.objects) {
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

// correctClaim finds a slip in the name of a claim, or in that of its class.
func correctClaim(d *diagnosis, t trial, b fit.Blocker) (trial, bool) {
	switch u := d.claimBehind(t.pod, b); {
	case u.Claim == nil && !u.Ephemeral:
		var names []string
		for claim := range store.All[*v1.PersistentVolumeClaim](d.objects) {
			if claim.Namespace == t.pod.Namespace {
				names = append(names, claim.Name)
			}
		}
		meant, ok := nearmiss.Of(u.Name, slices.Values(names))
		if !ok {
			return t, false
		}
		d.ruleOutNewNode()
		d.found(VolumeUnbound, u.Name, "the claim "+u.Name+" does not exist"+didYouMean(meant))
		corrected := t.editing(renameClaim(u.Name, meant))
		return corrected.with(FixVolume, costSlip, "change the claimName "+u.Name+" to "+meant), true
	case u.isUnbound() && u.Class == nil && u.ClassName() != "" && !t.has(FixVolume):
		meant, ok := nearmiss.Of(u.ClassName(), slices.Values(d.classNames()))
		if !ok {
			return t, false
		}
		d.ruleOutNewNode()
		d.found(VolumeUnbound, u.Name, fmt.Sprintf("the StorageClass %s of the claim %s does not exist", u.ClassName(), u.Name)+didYouMean(meant))
		return d.withClass(t, u, meant, costSlip), true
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

// withClass replaces an unbound claim, since its class cannot be changed.
func (d *diagnosis) withClass(t trial, u claimUse, class string, c cost) trial {
	claim := u.Claim.DeepCopy()
	claim.Spec.StorageClassName = &class
	delete(claim.Annotations, v1.BetaStorageClassAnnotation)
	text := fmt.Sprintf("create the claim %s again with storageClassName: %s", u.Name, class)
	if d.group.Workload.Kind == statefulSet {
		text += ", also in the StatefulSet's volumeClaimTemplates if it comes from there"
	}
	t = t.setting(claim).with(FixVolume, c, text)
	u.Claim = claim
	u.Class, _ = store.Get[*storagev1.StorageClass](d.objects, "", class)
	if !u.BindsLate() {
		// Such a claim blocks until it has been provisioned, which the model cannot foresee.
		for _, b := range t.judge().Blockers {
			if b.Code == fit.VolumeUnbound && b.Subject.Claim == u.Name {
				t = t.waiving(b)
			}
		}
	}
	return t
}

// claimTrouble says what is wrong with a claim, and what to do.
func (d *diagnosis) claimTrouble(u claimUse, b fit.Blocker) (fact, cure string) {
	the := "the claim " + u.Name
	switch {
	case u.Claim == nil && u.Ephemeral:
		return the + " of its ephemeral volume has not been created", "see why the controller manager cannot create " + the + ", such as for a quota on storage"
	case u.Claim == nil:
		return the + " does not exist", "create " + the + " in the namespace " + d.pod.Namespace
	case u.Claim.DeletionTimestamp != nil:
		return the + " is being deleted", "let the deletion of " + the + " finish, by deleting the pods that use it, and create it again"
	case !u.isUnbound():
		return the + ": " + d.describeBrokenBinding(u, b), "restore the volume of " + the + ", or replace the claim"
	case u.chosenNode() != "":
		return fmt.Sprintf("the volume of %s was asked for on %s, which cannot take the pod now", the, u.chosenNode()),
			"remove the annotation " + volume.AnnSelectedNode + " from " + the + ", so that the scheduler chooses again"
	case u.ClassName() == "":
		return the + " has no StorageClass, and no volume has been bound to it", "give " + the + " a StorageClass" + d.classChoices() + ", or create a volume for it"
	case u.Class == nil:
		return fmt.Sprintf("the StorageClass %s of %s does not exist", u.ClassName(), the),
			fmt.Sprintf("create the StorageClass %s, or create %s again with another%s", u.ClassName(), the, d.classChoices())
	case u.provisioner() == "":
		spare := d.firstUnclaimed(u.ClassName())
		cure = fmt.Sprintf("create a PersistentVolume of the class %s and at least %s, which the pod's nodes can reach", u.ClassName(), u.Claim.Spec.Resources.Requests.Storage())
		if spare != nil && spare.Status.Phase == v1.VolumeReleased {
			cure = "remove the claimRef of " + spare.Name + " if this pod may have its old data, or " + cure
		}
		return fmt.Sprintf("no free volume suits %s, and its StorageClass %s provisions none%s", the, u.ClassName(), describeUnsuitable(u, spare)), cure
	case u.awaitsNode():
		return fmt.Sprintf("the StorageClass %s of %s allows only %s, and the pod may use no node there", u.ClassName(), the, describeTopologies(u.Class)),
			"add a node there, or create " + the + " again with another class"
	default:
		return d.describeProvisioning(u), provisionerCure(u)
	}
}

// describeBrokenBinding says what is wrong with a claim that names its volume.
func (d *diagnosis) describeBrokenBinding(u claimUse, b fit.Blocker) string {
	isMarkedBound := metav1.HasAnnotation(u.Claim.ObjectMeta, volume.AnnBindCompleted)
	isVolumeGone := u.Claim.Status.Phase == v1.ClaimBound && u.Volume == nil && d.knows(fit.PersistentVolumes)
	switch {
	case u.Claim.Status.Phase == v1.ClaimLost:
		return fmt.Sprintf("has lost its volume %q", u.Claim.Spec.VolumeName)
	case u.IsForeignTo(d.pod):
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

func (s *survey) classChoices() string {
	names := s.classNames()
	if len(names) == 0 {
		return ""
	}
	return " (there are " + listOf(names) + ")"
}

func (s *survey) firstUnclaimed(class string) (first *v1.PersistentVolume) {
	for pv := range store.All[*v1.PersistentVolume](s.objects) {
		if pv.Spec.StorageClassName == class && pv.Status.Phase != v1.VolumeBound && (first == nil || pv.Name < first.Name) {
			first = pv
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

func describeClaim(d *diagnosis, t trial, b fit.Blocker) {
	if hasBlocker(t.waived, b) {
		return
	}
	u := d.claimBehind(t.pod, b)
	if !u.awaitsNode() || u.provisioner() == "" || u.chosenNode() != "" {
		d.ruleOutNewNode()
	}
	fact, _ := d.claimTrouble(u, b)
	d.found(VolumeUnbound, u.Name, fact)
}

func claimRemedies(d *diagnosis, t trial, b fit.Blocker) []trial {
	u := d.claimBehind(t.pod, b)
	_, cure := d.claimTrouble(u, b)
	if u.chosenNode() != "" {
		claim := u.Claim.DeepCopy()
		delete(claim.Annotations, volume.AnnSelectedNode)
		if freed := t.setting(claim); freed.clears(b) {
			return []trial{freed.with(FixVolume, costUnblock, cure)}
		}
	}
	return []trial{t.waiving(b).with(FixVolume, costUnblock, cure)}
}
