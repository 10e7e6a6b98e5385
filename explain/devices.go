package explain

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// explainResourceClaims is for a pod whose ResourceClaim, template or DeviceClass is
// missing. The scheduler holds a pod back, with no verdict, until its claims exist.
func (d *diagnosis) explainResourceClaims() bool {
	var unread []string
	for _, ref := range d.pod.Spec.ResourceClaims {
		kind, name := resourceClaimKind, cmp.Or(ptr.Deref(ref.ResourceClaimName, ""), generatedClaim(d.pod, ref.Name))
		if name == "" {
			kind, name = claimTemplateKind, ptr.Deref(ref.ResourceClaimTemplateName, "")
		}
		key := objectKey{kind, d.pod.Namespace, name}
		classes, exists := d.related.deviceClassesOf(key)
		switch {
		case d.related.isMissing(key):
			d.addMissingDeviceObject(kind, name, d.related.namesOf(kind, d.pod.Namespace), "create the "+kind+" "+name+" in the namespace "+d.pod.Namespace)
		case !exists:
			unread = append(unread, "the "+kind+" "+name)
		case kind == claimTemplateKind && d.group.State == conditions.Unjudged && d.hasPassed(answerTime, d.group.Since):
			d.found(DeviceClaim, name, "no ResourceClaim has been made for it from the template "+name)
			d.advise(FixDevice, costUnblock, "see why the controller manager has not created the claim, such as for a quota")
		}
		for _, class := range classes {
			if d.related.isMissing(objectKey{kind: deviceClassKind, name: class}) {
				d.addMissingDeviceObject(deviceClassKind, class, d.related.namesOf(deviceClassKind, ""), "install the DRA driver that provides the DeviceClass "+class)
			}
		}
	}
	if len(d.causes) > 0 {
		d.ruleOutNewNode()
		return true
	}
	if len(unread) == 0 || d.group.State != conditions.Unjudged || needs.Scheduler(d.pod) != v1.DefaultSchedulerName {
		return false
	}
	d.found(DeviceClaim, "", "it has no verdict, as happens while a pod's ResourceClaim is missing; it needs "+listOf(unread)+", which was not read")
	d.advise(FixDevice, costUnblock, "check that "+listOf(unread)+" exists, and if it does, that the scheduler is running")
	return true
}

// generatedClaim returns the name of the claim that was made for the pod from a template, if one was.
func generatedClaim(pod *v1.Pod, ref string) string {
	for _, status := range pod.Status.ResourceClaimStatuses {
		if status.Name == ref {
			return ptr.Deref(status.ResourceClaimName, "")
		}
	}
	return ""
}

func (d *diagnosis) addMissingDeviceObject(kind, name string, known []string, cure string) {
	fact := fmt.Sprintf("the %s %s does not exist", kind, name)
	if meant, ok := nearmiss.Of(name, slices.Values(known)); ok {
		fact += didYouMean(meant)
		cure = fmt.Sprintf("ask for the %s %s in place of %s", kind, meant, name)
	}
	d.found(DeviceClaim, name, fact)
	d.advise(FixDevice, costUnblock, cure)
}
