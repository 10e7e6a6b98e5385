package fit

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// checkDevices wants each of the pod's ResourceClaims to be within reach of the node if it is allocated,
// and otherwise devices for all of them there. Without the package dra, it only says that it cannot tell.
func checkDevices(q *query) filter {
	if q.allocator == nil {
		if len(q.pod.Spec.ResourceClaims) > 0 {
			q.everywhere.skip(devices.Unchecked)
		}
		return nil
	}
	var filters []filter
	var pending []devices.Claim
	areSound := true
	for _, claim := range q.deviceClaims {
		switch {
		case !q.isSound(claim):
			areSound = false
		case claim.IsAllocated():
			filters = append(filters, q.reachOfClaim(claim))
		default:
			pending = append(pending, claim)
		}
	}
	if len(pending) > 0 && q.knowsDevices() && areSound {
		filters = append(filters, supplyOfDevices(devices.NewCheck(q.allocator, &q.inventory, &q.objects, pending)))
	}
	return allOf(filters)
}

// claimsForDevices returns the claims that the pod lists, and those that the scheduler would make for its extended resources.
func (m *model) claimsForDevices(pod *v1.Pod, requests v1.ResourceList) []devices.Claim {
	if m.allocator == nil {
		return nil
	}
	// Before 1.36, the name that every class has is an ordinary resource. Only the verdict shows that.
	extended := slices.DeleteFunc(devices.ExtendedClaims(&m.objects, pod, requests), func(c devices.Claim) bool {
		return devices.IsImplicit(c.Resource) && verdictSays(pod, "Insufficient "+string(c.Resource))
	})
	return append(devices.ClaimsOf(&m.objects, pod), extended...)
}

// knowsDevices reports whether the model has all slices. With other objects unread, fewer devices may be free than it seems, so a lack is still certain.
func (q *query) knowsDevices() bool {
	for _, kind := range []Kind{ResourceSlices, ResourceClaims, DeviceTaintRules} {
		if !q.isComplete(kind) {
			q.everywhere.skip(devices.Unchecked + ": " + notRead(kind))
			break
		}
	}
	return q.isComplete(ResourceSlices)
}

// isSound reports whether a claim can be judged node by node. If not, it records why the pod is blocked or unknown everywhere.
func (q *query) isSound(claim devices.Claim) bool {
	refuse := func(object, detail string) {
		q.everywhere.block(unsuited, func() Blocker {
			return Blocker{Code: DeviceClaim, Detail: detail, Object: object, Subject: Subject{Claim: claim.Source, Fault: Invalid}}
		})
	}
	isMissing := func(kind catalog.Kind, namespace string) bool {
		if !q.objects.IsWhole(kind, namespace) {
			q.everywhere.skip(devices.Unchecked + ": " + notRead(Kind(kind)))
		}
		return q.objects.IsWhole(kind, namespace)
	}
	object := claim.Kind + "/" + q.pod.Namespace + "/" + claim.Source
	switch {
	case claim.ResourceClaim == nil:
		if isMissing(catalog.Named(claim.Kind).Kind, q.pod.Namespace) {
			refuse(object, fmt.Sprintf("the %s %s does not exist", claim.Kind, claim.Source))
		}
		return false
	case claim.DeletionTimestamp != nil:
		refuse(object, "the ResourceClaim "+claim.Source+" is being deleted")
		return false
	case claim.Template != "" && !metav1.IsControlledBy(claim.ResourceClaim, q.pod):
		refuse(object, "the ResourceClaim "+claim.Source+" was made for another pod")
		return false
	case claim.IsAllocated():
		return true
	}
	for _, alternatives := range claim.Requests() {
		if len(alternatives) == 0 {
			q.everywhere.skip(devices.Unchecked + ": a request that is not of resource.k8s.io/v1")
			return false
		}
		for _, r := range alternatives { // The scheduler wants the class of each to exist.
			if _, exists := store.Get[*resourcev1.DeviceClass](&q.objects, "", r.DeviceClassName); exists {
				continue
			}
			if isMissing(catalog.DeviceClasses, "") {
				refuse("DeviceClass/"+r.DeviceClassName, "the DeviceClass "+r.DeviceClassName+" does not exist")
			}
			return false
		}
	}
	return true
}

// reachOfClaim keeps the pod where the devices of an allocated claim are.
func (q *query) reachOfClaim(claim devices.Claim) filter {
	allocation := claim.Status.Allocation
	if slices.ContainsFunc(allocation.Devices.Results, func(r resourcev1.DeviceRequestAllocationResult) bool { return len(r.BindingConditions) > 0 }) {
		q.everywhere.skip(devices.Unchecked + ": whether their binding conditions are met in time")
	}
	if allocation.NodeSelector == nil {
		return func(*host, *findings) {}
	}
	reaches := askClasses(q.model, traitsReadBy(allocation.NodeSelector.NodeSelectorTerms), func(node *v1.Node) bool {
		matches, _ := corev1helper.MatchNodeSelectorTerms(node, allocation.NodeSelector) // An invalid selector matches none.
		return matches
	})
	return func(h *host, f *findings) {
		if !reaches.on(h) {
			f.block(lacking, func() Blocker { return q.elsewhereBlocker(claim) })
		}
	}
}

func (q *query) elsewhereBlocker(claim devices.Claim) Blocker {
	b := Blocker{Code: DeviceClaim, Object: "ResourceClaim/" + claim.Namespace + "/" + claim.Name, Subject: Subject{Claim: claim.Source, Fault: Elsewhere}}
	b.Detail = "the claim " + claim.Name + " is already allocated on " + describeTerms(claim.Status.Allocation.NodeSelector.NodeSelectorTerms)
	users := slices.DeleteFunc(devices.UsersOf(claim.ResourceClaim), func(user types.NamespacedName) bool { return user.Name == q.pod.Name })
	if len(users) > 0 {
		b.Subject.Pod = users[0]
		b.Detail += ", for the pod " + users[0].Name
	}
	if len(users) > 1 {
		b.Detail += " and " + units.Count(len(users)-1, "other")
	}
	return b
}

func supplyOfDevices(check *devices.Check) filter {
	return func(h *host, f *findings) {
		answer := check.On(h.node)
		if answer.IsTooCostly {
			f.skip(devices.Unchecked + ": the claim is too costly to judge")
		}
		if answer.Fault == "" {
			return
		}
		f.fails = answer.Fault == devices.Invalid && f.distance == 0
		f.isFirm = true // The scheduler preempts no pod for its devices.
		f.block(distanceOfShortage(answer.Shortage), func() Blocker {
			d := check.Describe(h.node, answer.Shortage)
			b := Blocker{Code: DeviceClaim, Detail: d.Text, Object: d.Object}
			b.Subject = Subject{Claim: answer.Claim.Source, Class: answer.Request.DeviceClassName, Fault: Fault(answer.Fault), Driver: d.Driver, Pod: d.Holder, Taint: d.Taint}
			if answer.Needs > 0 {
				b.Needs, b.Free = resource.NewQuantity(int64(answer.Needs), resource.DecimalSI), resource.NewQuantity(int64(answer.Free), resource.DecimalSI)
			}
			return b
		})
	}
}

func distanceOfShortage(s devices.Shortage) distance {
	missing := taken * distance(s.Needs-s.Free) / distance(max(1, s.Needs))
	switch s.Fault {
	case devices.InUse:
		return taken + missing
	case devices.Tainted:
		return outOfUse + missing
	case devices.TooLarge:
		return tooSmall + missing
	case devices.NotPublished: // A node that has other devices of the class is nearer.
		return 2 * lacking
	default:
		return lacking
	}
}

// allocate changes the pod's ResourceClaims as placing it on node would, and makes those that it lacks.
func (m *model) allocate(pod *v1.Pod, node *v1.Node) {
	if m.allocator == nil || !devices.AreAskedBy(&m.objects, pod) {
		return
	}
	var claims []*resourcev1.ResourceClaim
	var pending []devices.Claim
	for _, claim := range m.claimsForDevices(pod, needs.Requests(pod)) {
		if claim.IsAllocated() {
			claims = append(claims, new(*claim.ResourceClaim))
		} else if claim.ResourceClaim != nil {
			pending = append(pending, claim)
		}
	}
	for _, claim := range append(claims, devices.NewCheck(m.allocator, &m.inventory, &m.objects, pending).Allocate(node)...) {
		if !slices.Contains(devices.UsersOf(claim), nameOf(pod)) {
			user := resourcev1.ResourceClaimConsumerReference{Resource: string(Pods), Name: pod.Name, UID: pod.UID}
			claim.Status.ReservedFor = append(slices.Clip(claim.Status.ReservedFor), user)
		}
		m.set(claim)
	}
}

// traitsReadBy returns what decides whether a node meets some terms.
func traitsReadBy(terms []v1.NodeSelectorTerm) nodeset.Traits {
	return nodeset.Traits{Labels: needs.LabelKeys(terms), Name: slices.ContainsFunc(terms, func(t v1.NodeSelectorTerm) bool { return len(t.MatchFields) > 0 })}
}

func describeTerms(terms []v1.NodeSelectorTerm) string {
	if names := needs.NamedIn(terms, func(r v1.NodeSelectorRequirement) bool { return r.Key == v1.LabelHostname }); len(names) > 0 {
		return describeNodes(names)
	}
	var requirements []string
	for _, term := range terms {
		for _, r := range term.MatchExpressions {
			requirements = append(requirements, needs.Describe(r))
		}
	}
	return "the nodes that have " + strings.Join(requirements, " and ")
}
