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
func explainResourceClaims(facts *podFacts, rep *report, fixes *fixList) bool {
	var unread []string
	for _, ref := range facts.pod.Spec.ResourceClaims {
		kind, name := resourceClaimKind, cmp.Or(ptr.Deref(ref.ResourceClaimName, ""), generatedClaim(facts.pod, ref.Name))
		if name == "" {
			kind, name = claimTemplateKind, ptr.Deref(ref.ResourceClaimTemplateName, "")
		}
		key := objectKey{kind, facts.pod.Namespace, name}
		classes, exists := facts.view.related.deviceClassesOf(key)
		switch {
		case facts.view.related.isMissing(key):
			addMissingDeviceObject(rep, fixes, kind, name, facts.view.related.namesOf(kind, facts.pod.Namespace), "create the "+kind+" "+name+" in the namespace "+facts.pod.Namespace)
		case !exists:
			unread = append(unread, "the "+kind+" "+name)
		case kind == claimTemplateKind && facts.group.State == conditions.Unjudged && facts.view.clock.hasPassed(answerTime, facts.group.Since):
			rep.found(DeviceClaim, name, "no ResourceClaim has been made for it from the template "+name)
			fixes.advise(FixDevice, costUnblock, "see why the controller manager has not created the claim, such as for a quota")
		}
		for _, class := range classes {
			if facts.view.related.isMissing(objectKey{kind: deviceClassKind, name: class}) {
				addMissingDeviceObject(rep, fixes, deviceClassKind, class, facts.view.related.namesOf(deviceClassKind, ""), "install the DRA driver that provides the DeviceClass "+class)
			}
		}
	}
	if len(rep.causes) > 0 {
		rep.newNode.ruleOut()
		return true
	}
	if len(unread) == 0 || facts.group.State != conditions.Unjudged || needs.Scheduler(facts.pod) != v1.DefaultSchedulerName {
		return false
	}
	rep.found(DeviceClaim, "", "it has no verdict, as happens while a pod's ResourceClaim is missing; it needs "+listOf(unread)+", which was not read")
	fixes.advise(FixDevice, costUnblock, "check that "+listOf(unread)+" exists, and if it does, that the scheduler is running")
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

func addMissingDeviceObject(rep *report, fixes *fixList, kind, name string, known []string, remedy string) {
	fact := fmt.Sprintf("the %s %s does not exist", kind, name)
	if intended, ok := nearmiss.Of(name, slices.Values(known)); ok {
		fact += didYouMean(intended)
		remedy = fmt.Sprintf("ask for the %s %s in place of %s", kind, intended, name)
	}
	rep.found(DeviceClaim, name, fact)
	fixes.advise(FixDevice, costUnblock, remedy)
}
