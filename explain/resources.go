package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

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

	largest := facts.view.largestIn(name).Status.Allocatable[name]
	requester := largestRequester(&t.pod.Spec, name)
	written := requester.resources.Requests[name]
	intended, ok := withLikelyUnit(name, written, largest)
	if !ok {
		return t, false
	}
	rep.found(InsufficientResource, b.Detail, fmt.Sprintf("%s asks for %s %s, and the largest node has %s", requester.name, &written, name, units.For(name, largest).Down(largest))+didYouMean(intended.String()))
	fixes.advise(AddNode, costNewKind, fmt.Sprintf("add a kind of node that has more than %s %s, if that was meant", &written, name))
	corrected := t.editing(func(spec *v1.PodSpec) { largestRequester(spec, name).set(name, intended) })
	return corrected.with(ChangeRequest, costTypo, fmt.Sprintf("change the %s request of %s from %s to %s", name, requester.name, &written, &intended)), true
}

// withLikelyUnit returns the same number in the next smaller unit, if the amount is
// far beyond any node, and is a number that people write in that unit.
func withLikelyUnit(name v1.ResourceName, written, largest resource.Quantity) (resource.Quantity, bool) {
	const leastUsual = 100 // Nobody asks for 8m of cpu or 16Mi of memory, and many for 8 and 16Gi.
	amount := written.Value()
	switch {
	case written.AsApproximateFloat64() < 4*largest.AsApproximateFloat64():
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
		unit := units.For(name, asked, size)
		rep.found(InsufficientResource, b.Detail, fmt.Sprintf("a pod asks for %s %s; the largest node that it may use has %s (%s)", unit.Up(asked), name, unit.Down(size), largest.Name))
	case asked.Cmp(left) > 0 && len(pinsOf(t.pod)) == 0 && !rep.newNode.kindFits:
		unit := units.For(name, asked, size, overhead)
		rep.found(InsufficientResource, b.Detail, fmt.Sprintf("a pod asks for %s %s; the largest node that it may use has %s (%s), but DaemonSet pods take %s of that",
			unit.Up(asked), name, unit.Down(size), largest.Name, unit.Up(overhead)))
	case b.Free == nil:
		unit := units.For(name, asked)
		rep.found(InsufficientResource, b.Detail, fmt.Sprintf("a pod asks for %s %s, which is more than can be free on %s", unit.Up(asked), name, t.origin.Name))
	default:
		describeShortfall(facts, rep, t, b, s)
	}
	if requester := largestRequester(&t.pod.Spec, name); requester.isOneOfSeveral {
		rep.note(fmt.Sprintf("%s asks for the most %s: %s", requester.name, name, new(requester.resources.Requests[name])))
	}
	if overhead := t.pod.Spec.Overhead[name]; !overhead.IsZero() {
		rep.note(fmt.Sprintf("its RuntimeClass adds %s %s to the request", &overhead, name))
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
	unit := units.For(name, asked, *b.Free)
	text := fmt.Sprintf("a pod asks for %s %s; %s has %s free (%s short)", unit.Up(asked), name, where, unit.Down(*b.Free), unit.Up(units.Minus(asked, *b.Free)))
	if holder, ok := facts.view.holderOf(b); ok {
		text += ", with room held for the nominated pod " + holder.String()
	}
	rep.found(InsufficientResource, b.Detail, text)
	if isShortEverywhere && s.totalFree.Cmp(asked) >= 0 {
		rep.note(fmt.Sprintf("the free %s is fragmented: those nodes have %s in total, but none has enough", name, units.For(name, asked, s.totalFree, *b.Free).Down(s.totalFree)))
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
	lowered, canLower := lowerRequest(t, name, room, leastShare)
	if canLower {
		trials = append(trials, lowered)
	}
	if !t.isOnNewNode() {
		return append(trials, makeRoom(facts, t, name, units.Minus(*b.Needs, room))...)
	}

	size := units.Minus(t.origin.Status.Allocatable[name], room)
	size.Add(*b.Needs)
	larger := t.onOtherKind(b, fmt.Sprintf("add a larger kind of node, with at least %s %s allocatable", units.For(name, size).Up(size), name))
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
