package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// claimUse is one of a pod's claims, with what it leads to. Each object is nil if the model lacks it.
type claimUse struct {
	name string
	// index is that of the pod's volume.
	index       int
	isEphemeral bool
	claim       *v1.PersistentVolumeClaim
	className   string
	class       *storagev1.StorageClass
	volume      *v1.PersistentVolume
}

func (s *survey) claimsOf(pod *v1.Pod) []claimUse {
	var uses []claimUse
	for i := range pod.Spec.Volumes {
		u := claimUse{index: i}
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			u.name = v.PersistentVolumeClaim.ClaimName
		case v.Ephemeral != nil:
			u.name, u.isEphemeral = ephemeral.VolumeClaimName(pod, v), true
		default:
			continue
		}
		if u.claim = s.claims()[types.NamespacedName{Namespace: pod.Namespace, Name: u.name}]; u.claim != nil {
			u.className = volume.GetPersistentVolumeClaimClass(u.claim)
			u.class, u.volume = s.classes()[u.className], s.volumes()[u.claim.Spec.VolumeName]
		}
		uses = append(uses, u)
	}
	return uses
}

// claimBehind returns the claim that a blocker names, itself or by its volume.
func (s *survey) claimBehind(pod *v1.Pod, b fit.Blocker) claimUse {
	for _, u := range s.claimsOf(pod) {
		if b.Object == "PersistentVolumeClaim/"+pod.Namespace+"/"+u.name || (u.volume != nil && b.Object == "PersistentVolume/"+u.volume.Name) {
			return u
		}
	}
	return claimUse{}
}

func (u claimUse) isUnbound() bool {
	return u.claim != nil && u.claim.Spec.VolumeName == "" && u.claim.DeletionTimestamp == nil
}

func (u claimUse) bindsLate() bool {
	return u.isUnbound() && u.class != nil && ptr.Deref(u.class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// chosenNode returns the node for which the scheduler has asked for the claim's volume, if it has.
func (u claimUse) chosenNode() string {
	if !u.isUnbound() {
		return ""
	}
	return u.claim.Annotations[volume.AnnSelectedNode]
}

// provisioner returns the name of what should make the claim's volume, if anything should.
func (u claimUse) provisioner() string {
	if u.class != nil && u.class.Provisioner == volume.NotSupportedProvisioner {
		return ""
	}
	if u.class != nil {
		return u.class.Provisioner
	}
	return cmp.Or(u.claim.Annotations[volume.AnnStorageProvisioner], u.claim.Annotations[volume.AnnBetaStorageProvisioner])
}

// correctClaim finds a slip in the name of a claim, or in that of its class.
func correctClaim(d *diagnosis, t trial, b fit.Blocker) (trial, bool) {
	switch u := d.claimBehind(t.pod, b); {
	case u.claim == nil && !u.isEphemeral:
		var names []string
		for name := range d.claims() {
			if name.Namespace == t.pod.Namespace {
				names = append(names, name.Name)
			}
		}
		meant, ok := nearmiss.Of(u.name, slices.Values(names))
		if !ok {
			return t, false
		}
		d.ruleOutNewNode()
		d.found(VolumeUnbound, u.name, "the claim "+u.name+" does not exist"+didYouMean(meant))
		corrected := t.editing(func(spec *v1.PodSpec) { spec.Volumes[u.index].PersistentVolumeClaim.ClaimName = meant })
		return corrected.with(FixVolume, costSlip, "change the claimName "+u.name+" to "+meant), true
	case u.isUnbound() && u.class == nil && u.className != "" && !t.has(FixVolume):
		meant, ok := nearmiss.Of(u.className, maps.Keys(d.classes()))
		if !ok {
			return t, false
		}
		d.ruleOutNewNode()
		d.found(VolumeUnbound, u.name, fmt.Sprintf("the StorageClass %s of the claim %s does not exist", u.className, u.name)+didYouMean(meant))
		return d.withClass(t, u, meant, costSlip), true
	default:
		return t, false
	}
}

// withClass replaces an unbound claim, since its class cannot be changed.
func (d *diagnosis) withClass(t trial, u claimUse, class string, c cost) trial {
	claim := u.claim.DeepCopy()
	claim.Spec.StorageClassName = &class
	delete(claim.Annotations, v1.BetaStorageClassAnnotation)
	text := fmt.Sprintf("create the claim %s again with storageClassName: %s", u.name, class)
	if d.group.Workload.Kind == statefulSet {
		text += ", also in the StatefulSet's volumeClaimTemplates if it comes from there"
	}
	t = t.setting(claim).with(FixVolume, c, text)
	if mode := d.classes()[class].VolumeBindingMode; ptr.Deref(mode, "") != storagev1.VolumeBindingWaitForFirstConsumer {
		// Such a claim blocks until it has been provisioned, which the model cannot foresee.
		for _, b := range t.judge().Blockers {
			if b.Code == fit.VolumeUnbound && d.claimBehind(t.pod, b).name == u.name {
				t = t.waiving(b)
			}
		}
	}
	return t
}

// claimTrouble says what is wrong with a claim, and what to do.
func (d *diagnosis) claimTrouble(u claimUse, b fit.Blocker) (fact, cure string) {
	the := "the claim " + u.name
	switch {
	case u.claim == nil && u.isEphemeral:
		return the + " of its ephemeral volume has not been created", "see why the controller manager cannot create " + the + ", such as for a quota on storage"
	case u.claim == nil:
		return the + " does not exist", "create " + the + " in the namespace " + d.pod.Namespace
	case u.claim.DeletionTimestamp != nil:
		return the + " is being deleted", "let the deletion of " + the + " finish, by deleting the pods that use it, and create it again"
	case !u.isUnbound():
		return the + ": " + strings.TrimPrefix(b.Detail, "the claim "), "restore the volume of " + the + ", or replace the claim"
	case u.chosenNode() != "":
		return fmt.Sprintf("the volume of %s was asked for on %s, which cannot take the pod now", the, u.chosenNode()),
			"remove the annotation " + volume.AnnSelectedNode + " from " + the + ", so that the scheduler chooses again"
	case u.className == "":
		return the + " has no StorageClass, and no volume has been bound to it", "give " + the + " a StorageClass" + d.classChoices() + ", or create a volume for it"
	case u.class == nil:
		return fmt.Sprintf("the StorageClass %s of %s does not exist", u.className, the),
			fmt.Sprintf("create the StorageClass %s, or create %s again with another%s", u.className, the, d.classChoices())
	case u.provisioner() == "":
		spare := d.firstUnclaimed(u.className)
		cure = fmt.Sprintf("create a PersistentVolume of the class %s and at least %s, which the pod's nodes can reach", u.className, u.claim.Spec.Resources.Requests.Storage())
		if spare != nil && spare.Status.Phase == v1.VolumeReleased {
			cure = "remove the claimRef of " + spare.Name + " if this pod may have its old data, or " + cure
		}
		return fmt.Sprintf("no free volume suits %s, and its StorageClass %s provisions none%s", the, u.className, describeUnsuitable(u, spare)), cure
	case u.bindsLate():
		return fmt.Sprintf("the StorageClass %s of %s allows only %s, and the pod may use no node there", u.className, the, describeTopologies(u.class)),
			"add a node there, or create " + the + " again with another class"
	default:
		return d.describeProvisioning(u), provisionerCure(u)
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

func (d *diagnosis) classChoices() string {
	if len(d.classes()) == 0 {
		return ""
	}
	return " (there are " + listOf(slices.Sorted(maps.Keys(d.classes()))) + ")"
}

func (s *survey) firstUnclaimed(class string) (first *v1.PersistentVolume) {
	for _, pv := range s.volumes() {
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
	case first.Spec.Capacity.Storage().Cmp(*u.claim.Spec.Resources.Requests.Storage()) < 0:
		return fmt.Sprintf("; %s has only %s", first.Name, first.Spec.Capacity.Storage())
	case !volume.CheckAccessModes(u.claim, first):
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
	if !u.bindsLate() || u.provisioner() == "" || u.chosenNode() != "" {
		d.ruleOutNewNode()
	}
	fact, _ := d.claimTrouble(u, b)
	d.found(VolumeUnbound, u.name, fact)
}

func claimRemedies(d *diagnosis, t trial, b fit.Blocker) []trial {
	u := d.claimBehind(t.pod, b)
	_, cure := d.claimTrouble(u, b)
	if u.chosenNode() != "" {
		claim := u.claim.DeepCopy()
		delete(claim.Annotations, volume.AnnSelectedNode)
		if freed := t.setting(claim); freed.clears(b) {
			return []trial{freed.with(FixVolume, costUnblock, cure)}
		}
	}
	return []trial{t.waiving(b).with(FixVolume, costUnblock, cure)}
}
