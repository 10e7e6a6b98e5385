package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// This file has the rule for a node that lacks a pod's DRA devices. deviceselector.go is for a
// selector that matches none, and resourceclaims.go for a claim that is missing.

const ownClaimsOrder = "give each pod devices of its own, with a ResourceClaimTemplate in place of the shared claim "

func describeDevices(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	detail, text := cmp.Or(b.Subject.Class, b.Subject.Claim), "on "+t.origin.Name+", "+b.Detail
	silent, silence := facts.view.silentNodes(t, b)
	// A new node may well have the devices that on this one are taken, tainted or unpublished.
	if b.Subject.Fault != fit.InUse && b.Subject.Fault != fit.Tainted && len(silent) == 0 {
		rep.newNode.ruleOutSameKind()
	}
	switch fault := b.Subject.Fault; {
	case fault == fit.Elsewhere, b.Subject.Class == "":
		text = b.Detail
	case fault == fit.InUse && len(facts.eligible) > 1:
		text = fmt.Sprintf("on %s, the closest of the %d nodes that it may use, %s", t.origin.Name, len(facts.eligible), b.Detail)
	case fault == fit.NotPublished && len(silent) > 0:
		text, silent = "on "+oneAndOthers(silent[0].Name, len(silent))+", "+silence.Detail, nil
	case fault == fit.NotPublished && len(facts.view.slicesOf(b.Subject.Driver)) == 0:
		text = fmt.Sprintf("it asks for devices of the class %s, and the driver %s has published no ResourceSlice for any node", b.Subject.Class, b.Subject.Driver)
	case fault == fit.NoMatch:
		noteDeviceValues(facts, rep, t, b)
	}
	if len(silent) > 0 {
		rep.note(fmt.Sprintf("%s seems to have such devices, but the driver %s publishes none there", oneAndOthers(silent[0].Name, len(silent)), b.Subject.Driver))
	}
	rep.found(DeviceClaim, detail, text+describeSupplyElsewhere(facts.view, t, b))
	if holder, isHeld := facts.view.holderOf(b); isHeld && b.Subject.Fault == fit.InUse && holder.Priority < corev1helper.PodPriority(t.pod) {
		rep.note("it does not preempt " + facts.nameOf(holder) + ", which has a lower priority: the scheduler preempts no pod for its DRA devices")
	}
}

// slicesOf returns a driver's slices, by name.
func (view *clusterView) slicesOf(driver string) []*resourcev1.ResourceSlice {
	return view.slices()[driver]
}

func slicesByDriver(objects *store.Store) map[string][]*resourcev1.ResourceSlice {
	byDriver := map[string][]*resourcev1.ResourceSlice{}
	for _, slice := range store.Sorted[*resourcev1.ResourceSlice](objects) {
		byDriver[slice.Spec.Driver] = append(byDriver[slice.Spec.Driver], slice)
	}
	return byDriver
}

// asResource returns the name under which a device plugin would advertise a driver's devices, such as nvidia.com/gpu for gpu.nvidia.com.
func asResource(driver string) v1.ResourceName {
	device, vendor, _ := strings.Cut(driver, ".")
	return v1.ResourceName(vendor + "/" + device)
}

// silentNodes returns the nodes that the pod selects, that seem to have a driver's devices, and for which it publishes none. The signs
// are a slice that is empty or not whole, and a label or a taint that speaks of the device. It also returns the first one's blocker.
func (view *clusterView) silentNodes(t trial, b fit.Blocker) (nodes []*v1.Node, first fit.Blocker) {
	if b.Subject.Class == "" {
		return nil, first
	}
	isFaulty, counts := map[string]bool{}, map[string]int64{}
	for _, slice := range view.slicesOf(b.Subject.Driver) {
		counts[slice.Spec.Pool.Name]++
	}
	for _, slice := range view.slicesOf(b.Subject.Driver) {
		if node := slice.Spec.NodeName; node != nil {
			isFaulty[*node] = len(slice.Spec.Devices)+len(slice.Spec.SharedCounters) == 0 || counts[slice.Spec.Pool.Name] < slice.Spec.Pool.ResourceSliceCount
		}
	}
	asks, result := needs.Of(t.pod), t.check()
	for _, node := range view.nodes {
		hasFault, hasSlice := isFaulty[node.Name]
		if (!hasFault && (hasSlice || !seemsToHave(node, asResource(b.Subject.Driver)))) || !asks.Selects(node) {
			continue
		}
		if len(nodes) == 0 {
			answer, _ := result.Node(node.Name)
			i := slices.IndexFunc(answer.Blockers, func(other fit.Blocker) bool { return other.Code == b.Code && other.Subject.Fault == fit.NotPublished })
			if i < 0 {
				continue
			}
			first = answer.Blockers[i]
		}
		nodes = append(nodes, node)
	}
	return nodes, first
}

// withDriverRepaired moves t to a node for which the driver publishes nothing.
func withDriverRepaired(facts *podFacts, t trial, b fit.Blocker) (trial, bool) {
	nodes, silence := facts.view.silentNodes(t, b)
	if len(nodes) == 0 {
		return t, false
	}
	t = t.on(nodes[0]).waiving(silence)
	if toleration, isKeptOff := facts.view.letPluginOn(nodes[0], asResource(b.Subject.Driver), "its devices"); isKeptOff {
		return t.taking(toleration), true
	}
	where := oneAndOthers(nodes[0].Name, len(nodes))
	return t.with(FixDevice, costUnblock, fmt.Sprintf("restart or repair the kubelet plugin of the DRA driver %s on %s, so that it publishes the devices there", b.Subject.Driver, where)), true
}

func deviceRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	fault, class := b.Subject.Fault, b.Subject.Class
	byHand := func(c cost, text string) []trial { return []trial{t.waiving(b).with(FixDevice, c, text)} }
	switch isElsewhere := len(candidatesWithSupply(facts.view, t, b)) > 0; {
	case t.isOnNewNode() && (fault == fit.TooLarge || fault == fit.NoMatch || fault == fit.NotPublished) && !isElsewhere:
		return []trial{t.onOtherKind(b, "add a kind of node that has the devices of the class "+class+" which it asks for")}
	case t.isOnNewNode():
		return nil
	case fault == fit.InUse:
		return remediesForHeldDevices(facts, t, b)
	case fault == fit.Tainted && strings.HasPrefix(b.Object, "DeviceTaintRule/"):
		return byHand(costRepair, "repair the devices of "+t.node+", and then delete "+b.Object)
	case fault == fit.Tainted:
		return byHand(costRepair, fmt.Sprintf("repair the devices of %s, so that the driver %s lifts their taint %s", t.node, b.Subject.Driver, b.Subject.Taint.Key))
	case fault == fit.Elsewhere && b.Subject.Pod.Name == "":
		return []trial{t.waiving(b).with(Wait, costWait, "wait for the scheduler to take back the devices of the claim "+b.Subject.Claim+", which no other pod uses")}
	case fault == fit.Elsewhere:
		return byHand(costRelax, ownClaimsOrder+b.Subject.Claim)
	case fault == fit.Invalid && class == "":
		return byHand(costUnblock, "create the ResourceClaim "+b.Subject.Claim+" again once it has gone, or delete the pod if the claim is from a template")
	case fault == fit.Invalid:
		return byHand(costUnblock, "correct the claim's selectors or constraints, and create it again")
	case isElsewhere && len(pinsOf(t.pod)) == 0:
		return nil // The nodes that have them are candidates of their own.
	case fault == fit.NoMatch:
		return byHand(costShrink, "create the claim or its template again, so that it asks for what the devices have")
	case fault == fit.TooLarge:
		return byHand(costShrink, "ask for fewer devices, or under weaker constraints, so that one node's will do")
	default:
		if silent, _ := facts.view.silentNodes(t, b); len(silent) > 0 {
			return nil
		}
		return byHand(costRepair, "install or repair the DRA driver "+b.Subject.Driver+", if the nodes have that hardware")
	}
}

func remediesForHeldDevices(facts *podFacts, t trial, b fit.Blocker) (trials []trial) {
	if taint := b.Subject.Taint.Key; taint != "" && b.Subject.Pod.Name != "" {
		trials = append(trials, t.waiving(b).with(FixDevice, costRepair, fmt.Sprintf("repair the devices of %s that have the taint %s", t.node, taint)))
	}
	if b.Subject.Pod.Name == "" && strings.HasPrefix(b.Object, devices.ClaimKind+"/") {
		return append(trials, t.waiving(b).with(FixDevice, costUnblock, "see why "+b.Object+" has devices though no pod uses it, and delete it if it is left over"))
	}
	if b.Subject.Pod.Name != "" {
		trials = append(trials, holderRemedies(facts, t, b)...)
	}
	return append(trials, t.waiving(b).with(FreeNode, costLastResort, "wait for a pod that has such devices to end, or stop one"))
}

// noteAllocatedClaims is for a pod that shares a claim, whose devices tie it to some nodes.
func noteAllocatedClaims(facts *podFacts, rep *report, fixes *fixList, tie fit.Blocker) {
	rep.newNode.ruleOut()
	unclaimed := facts.newTrial().editing(func(spec *v1.PodSpec) { spec.ResourceClaims = nil })
	if unclaimed.check().State() == fit.Blocked {
		rep.note(tie.Detail)
		return
	}
	rep.found(DeviceClaim, tie.Subject.Claim, tie.Detail+", and so ties it to a node that cannot take it")
	fixes.advise(FixDevice, costRelax, ownClaimsOrder+tie.Subject.Claim)
}

// requestsBehind returns the claim that a blocker is about, and its requests for the blocker's class.
func requestsBehind(t trial, b fit.Blocker) (devices.Claim, []devices.Request) {
	for _, claim := range devices.ClaimsOf((*store.Store)(t.cluster.Objects()), t.pod) {
		if claim.Source == b.Subject.Claim {
			return claim, slices.DeleteFunc(slices.Concat(claim.Requests()...), func(r devices.Request) bool { return r.DeviceClassName != b.Subject.Class })
		}
	}
	return devices.Claim{}, nil
}
