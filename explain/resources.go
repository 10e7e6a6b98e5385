package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// correctRequest finds a typo in the name of a resource, or in the unit of its amount.
func correctRequest(facts *podFacts, rep *report, fixes *fixList, t trial, b fit.Blocker) (trial, bool) {
	name := v1.ResourceName(b.Detail)
	if !facts.view.index.Lists(name) {
		var listed []string
		for _, node := range facts.view.samples(nodeset.Traits{Allocatable: true}) {
			for other := range node.Status.Allocatable {
				listed = append(listed, string(other))
			}
		}
		intended, ok := nearmiss.Of(b.Detail, slices.Values(listed))
		if !ok || !isDevice(v1.ResourceName(intended)) {
			return t, false
		}
		rep.foundTypo(InsufficientResource, b.Detail, "no node advertises "+b.Detail+didYouMean(intended))
		return t.editing(renameResource(name, v1.ResourceName(intended))).with(ChangeRequest, costTypo, "change "+b.Detail+" to "+intended+" in the requests and limits"), true
	}

	requester := facts.target.largestRequester(&t.pod.Spec, name)
	written := requester.requests[name]
	intended, ok := inSmallerUnit(name, written)
	if !ok {
		return t, false
	}
	largest := facts.view.largestFor(t.pod, name)
	if written.AsApproximateFloat64() < 4*largest.AsApproximateFloat64() {
		return t, false
	}
	rep.found(InsufficientResource, b.Detail, fmt.Sprintf("%s is %s, and the largest node for it has %s", requester.describe(name), &written, units.Down(name, largest))+didYouMean(intended.String()))
	fixes.advise(AddNode, costNewKind, fmt.Sprintf("add a kind of node that has more than %s %s, if that was meant", &written, name))
	corrected := t.editing(func(spec *v1.PodSpec) { requester.setIn(spec, name, intended) })
	return corrected.with(ChangeRequest, costTypo, fmt.Sprintf("change %s from %s to %s", requester.describe(name), &written, &intended)), true
}

// inSmallerUnit returns the same number in the next smaller unit, if it is one that people write in that unit.
func inSmallerUnit(name v1.ResourceName, written resource.Quantity) (resource.Quantity, bool) {
	const leastUsual = 100 // Nobody asks for 8m of cpu or 16Mi of memory, and many for 8 and 16Gi.
	amount := written.Value()
	switch {
	case name == v1.ResourceCPU && amount >= leastUsual && amount%10 == 0:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI), true
	case name != v1.ResourceMemory:
	case amount%(1<<30) == 0 && amount>>30 >= leastUsual && amount>>40 == 0:
		return *resource.NewQuantity(amount>>10, resource.BinarySI), true
	case amount%1e9 == 0 && amount/1e9 >= leastUsual && amount < 1e12:
		return *resource.NewQuantity(amount/1000, resource.DecimalSI), true
	}
	return written, false
}

func describeShortage(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	if lacksResource(t.origin, b) {
		describeMissingResource(facts.view, rep, t, b)
		return
	}
	name, asked := v1.ResourceName(b.Detail), *b.Needs
	s := facts.supplyOf(name)
	largest, size := s.largest, s.size
	overhead := facts.view.newNodeModels().kindOf[largest.Name].Overhead()[name]
	left := units.Minus(size, overhead)
	switch {
	case asked.Cmp(size) > 0:
		rep.found(InsufficientResource, b.Detail, fmt.Sprintf("a pod asks for %s %s; the largest node that it may use has %s (%s)", units.Up(name, asked), name, units.Down(name, size), largest.Name))
	case asked.Cmp(left) > 0 && len(pinsOf(t.pod)) == 0 && !rep.newNode.kindFits:
		rep.found(InsufficientResource, b.Detail, fmt.Sprintf("a pod asks for %s %s; the largest node that it may use has %s (%s), but DaemonSet pods take %s of that",
			units.Up(name, asked), name, units.Down(name, size), largest.Name, units.Up(name, overhead)))
	case b.Free == nil:
		rep.found(InsufficientResource, b.Detail, fmt.Sprintf("a pod asks for %s %s, which is more than can be free on %s", units.Up(name, asked), name, t.origin.Name))
	default:
		describeShortfall(facts, rep, t, b, s)
	}
	switch requester := facts.target.largestRequester(&t.pod.Spec, name); {
	case requester.isDefault:
		rep.note(fmt.Sprintf("%s is %s, and goes to %s", requester.describe(name), new(requester.requests[name]), units.Count(len(requester.containers), "container")))
	case requester.isOneOfSeveral:
		rep.note(fmt.Sprintf("%s asks for the most %s: %s", requester.name, name, new(requester.requests[name])))
	}
	if overhead := t.pod.Spec.Overhead[name]; !overhead.IsZero() {
		rep.note(fmt.Sprintf("its RuntimeClass %s adds %s %s to the request", ptr.Deref(t.pod.Spec.RuntimeClassName, ""), &overhead, name))
	}
	noteUnadvertised(facts.view, rep, t, name)
}

func describeShortfall(facts *podFacts, rep *report, t trial, b fit.Blocker, s supply) {
	name, asked := v1.ResourceName(b.Detail), *b.Needs
	isShortEverywhere := s.mostFree.Cmp(asked) < 0
	where := t.origin.Name
	if len(facts.eligible) > 1 && isShortEverywhere {
		where = fmt.Sprintf("%s, the closest of the %d nodes that it may use,", where, len(facts.eligible))
	}
	text := fmt.Sprintf("a pod asks for %s %s; %s has %s free (%s short)", units.Up(name, asked), name, where, units.Down(name, *b.Free), units.Up(name, units.Minus(asked, *b.Free)))
	if holder, ok := facts.view.holderOf(b); ok {
		text += ", with room held for the nominated pod " + holder.String()
	}
	rep.found(InsufficientResource, b.Detail, text)
	if isShortEverywhere && s.totalFree.Cmp(asked) >= 0 {
		rep.note(fmt.Sprintf("the free %s is fragmented: those nodes have %s in total, but none has enough", name, units.Down(name, s.totalFree)))
	}
}

func shortageRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	if lacksResource(t.origin, b) {
		return missingResourceRemedies(facts.view, t, b)
	}
	name := v1.ResourceName(b.Detail)
	var trials []trial
	room := t.origin.Status.Allocatable[name]
	if b.Free != nil {
		room = *b.Free
	} else if !t.isOnNewNode() {
		return nil // How much is free there is not known.
	}
	// To a pod that is too large for any node, any size that fits is of interest.
	leastShare := 0.1
	if b.Needs.Cmp(t.origin.Status.Allocatable[name]) > 0 && b.Needs.Cmp(facts.supplyOf(name).size) > 0 {
		leastShare = 0
	}
	lowered, canLower := lowerRequest(facts, t, name, room, leastShare)
	if canLower {
		trials = append(trials, lowered)
	}
	if !t.isOnNewNode() {
		return append(trials, makeRoom(facts, t, name, units.Minus(*b.Needs, room))...)
	}

	size := units.Minus(t.origin.Status.Allocatable[name], room)
	size.Add(*b.Needs)
	larger := t.onOtherKind(b, fmt.Sprintf("add a larger kind of node, with at least %s %s allocatable", units.Up(name, size), name))
	if canLower { // What was tried on a kind that exists comes first.
		larger.addition.cost = costAddNode + lowered.steps[len(lowered.steps)-1].cost + 1
	}
	return append(trials, larger)
}

func describePodLimit(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	rep.found(TooManyPods, "", fmt.Sprintf("%s is at its limit of %s", t.origin.Name, units.Count(int(t.origin.Status.Allocatable.Pods().Value()), "pod")))
	if holder, ok := facts.view.holderOf(b); ok {
		rep.note("one of those places is held for the nominated pod " + holder.String())
	}
}

func podLimitRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	if t.isOnNewNode() {
		return []trial{t.onOtherKind(b, "add a kind of node that has a higher limit of pods")}
	}
	raised := t.waiving(b).with(FixNode, costRelax, "raise the kubelet's maxPods on "+t.node+", if its network has addresses for more")
	return append(makeRoom(facts, t, v1.ResourcePods, resource.MustParse("1")), raised)
}
