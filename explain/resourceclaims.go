package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// explainResourceClaims is for a pod whose ResourceClaim, template or DeviceClass is
// missing. The scheduler holds a pod back, with no verdict, until its claims exist.
func explainResourceClaims(facts *podFacts, rep *report, fixes *fixList) bool {
	isHeld := facts.group.State == conditions.Unjudged && !facts.view.asIfRefused
	var unread []string
	for _, claim := range devices.ClaimsOf(facts.view.related.objects(), facts.pod) {
		kind, name := claim.Kind, claim.Source
		switch {
		case facts.view.related.isMissing(objectKey{kind, facts.pod.Namespace, name}):
			addMissingDeviceObject(rep, fixes, kind, name, facts.view.related.namesOf(kind, facts.pod.Namespace), "create the "+kind+" "+name+" in the namespace "+facts.pod.Namespace)
		case claim.ResourceClaim == nil:
			unread = append(unread, "the "+kind+" "+name)
		case kind == devices.TemplateKind && isHeld && facts.view.clock.hasPassed(needs.AnswerTime, facts.group.Since):
			rep.found(DeviceClaim, name, "no ResourceClaim has been made for it from the template "+name)
			fixes.advise(FixDevice, costUnblock, "see why the controller manager has not created the claim, such as for a quota")
		}
		for _, r := range slices.Concat(claim.Requests()...) { // The scheduler wants the class of each alternative to exist.
			if class := r.DeviceClassName; facts.view.related.isMissing(objectKey{kind: deviceClassKind, name: class}) {
				addMissingDeviceObject(rep, fixes, deviceClassKind, class, facts.view.related.namesOf(deviceClassKind, ""), "install the DRA driver that provides the DeviceClass "+class)
			}
		}
	}
	if len(rep.causes) > 0 {
		rep.newNode.ruleOut()
		return true
	}
	if len(unread) == 0 || !isHeld || needs.Scheduler(facts.pod) != v1.DefaultSchedulerName {
		return false
	}
	rep.found(DeviceClaim, "", "it has no verdict, as happens while a pod's ResourceClaim is missing; it needs "+listOf(unread)+", which was not read")
	fixes.advise(FixDevice, costUnblock, "check that "+listOf(unread)+" exists, and if it does, that the scheduler is running")
	return true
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
