package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
)

// AutoscalerState says what an autoscaler is doing for a pod.
type AutoscalerState string

// The states. Later releases may add some.
const (
	// ScalingUp means that a node is on its way.
	ScalingUp AutoscalerState = "ScalingUp"
	// ScaleUpFailed means that a node was asked for, and did not come or does not suit the pod.
	ScaleUpFailed AutoscalerState = "ScaleUpFailed"
	// NotScalingUp means that no node is being added for the pod.
	NotScalingUp AutoscalerState = "NotScalingUp"
	// CanScaleUp means that no node has been asked for yet, but that the autoscaler makes
	// nodes which take the pods, and that its limits leave room for enough of them.
	CanScaleUp AutoscalerState = "CanScaleUp"
	// MayScaleUp means that no node has been asked for yet, and that it depends on machine types which the API does not show.
	MayScaleUp AutoscalerState = "MayScaleUp"
)

// Autoscaler is what an autoscaler does for a group's pods, going by its objects and its Events.
type Autoscaler struct {
	// Source is "cluster-autoscaler" or "karpenter".
	Source string          `json:"source"`
	State  AutoscalerState `json:"state"`
	// Text says it for people. Its wording may change.
	Text string `json:"text"`
	// Message is the whole of its latest Event on the pods, if there is one.
	Message string `json:"message,omitempty"`
	// Time is that of the Event, or else when the pods began to wait.
	Time metav1.Time `json:"time"`
	// RefusedBy is set if nodes came for the pods, are Ready, and refuse them. It names one of those.
	RefusedBy string `json:"refusedBy,omitempty"`
}

// scaleUp is an autoscaler's doings, with what follows from them.
type scaleUp struct {
	source string
	state  AutoscalerState
	text   string
	// event is the one on the pods that it goes by, or nil.
	event *event
	// remedy lets the autoscaler succeed. It is nil if none is known.
	remedy *step
	// refusedBy is one of the nodes that came and refuse the pod, if any do.
	refusedBy string
	// mayBeLarger is set if it may have larger nodes than the cluster has, for all that is known.
	mayBeLarger bool
	// isImminent is set if the autoscaler has yet to look at the pods.
	isImminent bool
	// isEnough is set if the nodes that are coming are known to take all of the pods as they are.
	isEnough bool
	// isAtUnknownLimit is set if it says that a pool is full, and that pool was not read. No simulation can then count on a node.
	isAtUnknownLimit bool
}

func failedScaleUp(text, remedy string) scaleUp {
	return scaleUp{state: ScaleUpFailed, text: text, remedy: new(newStep(FixAutoscaler, costTypo+1, remedy))}
}

// autoscalerReader works out what an autoscaler is doing for a pod, from its objects and its Events.
type autoscalerReader struct {
	facts *podFacts
	// kindFits is whether a new node of a kind that the cluster has is known to take the pod.
	kindFits bool
}

func hasFailedScaleUp(facts *podFacts, newNode newNodeVerdict) bool {
	s, _ := autoscalerReader{facts: facts, kindFits: newNode.kindFits}.read()
	return s.state == ScaleUpFailed
}

// consultAutoscaler adds what the autoscaler says, and brings the fixes into line with it.
func consultAutoscaler(facts *podFacts, rep *report, fixes *fixList) {
	s, hasSay := autoscalerReader{facts: facts, kindFits: rep.newNode.kindFits}.read()
	if !hasSay {
		return
	}
	rep.autoscaler = &Autoscaler{Source: s.source, State: s.state, Text: s.text, Time: metav1.NewTime(facts.group.Since), RefusedBy: s.refusedBy}
	if s.event != nil {
		rep.autoscaler.Message, rep.autoscaler.Time = s.event.message, metav1.NewTime(s.event.last)
	}
	if rep.causes[0].Code == Outdated {
		return
	}
	if s.state != ScalingUp && s.state != CanScaleUp {
		offerEmptyPool(facts, rep, fixes)
		withholdPoolNodes(fixes, s)
	}
	switch s.state {
	case ScalingUp, CanScaleUp, MayScaleUp:
		expectNodes(facts, rep, fixes, s)
	default:
		expectNoNodes(rep, fixes, s)
	}
}

// withholdPoolNodes is for pods that Karpenter is not known to add a node for. Nobody else can add one to its pools.
func withholdPoolNodes(fixes *fixList, s scaleUp) {
	addsToPool := func(p proposal) bool {
		return s.source == autoscaler.Karpenter && p.onlyAddsNode() && p.origin != nil && p.origin.Labels[custom.NodePoolLabel] != ""
	}
	if s.remedy != nil {
		fixes.drop(addsToPool)
	}
	for i, p := range fixes.proposals {
		fixes.proposals[i].isTried = p.isTried && !addsToPool(p)
	}
}

// expectNodes is for pods that will get a node as they are, or may. The autoscaler may know of a kind of node that the cluster does not have yet.
func expectNodes(facts *podFacts, rep *report, fixes *fixList, s scaleUp) {
	if s.state != MayScaleUp || !rep.hasCause(UntoleratedTaint) {
		rep.newNode.reopen()
	}
	if !rep.newNode.kindFits || (!facts.view.isPreventive && (s.state == ScalingUp || s.isImminent)) {
		fixes.drop(proposal.cutsRequest)
	}
	switch {
	case s.state == ScalingUp:
		fixes.forbidNodes()
		if s.isEnough && !facts.view.isPreventive {
			fixes.proposals = nil
		}
		fixes.advise(Wait, costWait, "wait for the node that "+s.source+" has asked for")
		if facts.view.isPreventive { // Its other fixes come too late.
			fixes.advise(OtherAction, costWait, "let the nodes that "+s.source+" has asked for come into use first")
		}
	case s.state == CanScaleUp && s.isImminent:
		fixes.advise(Wait, costWait, "wait for "+s.source+" to add a node")
	case s.isImminent: // What is known to be wrong with the pod comes first.
		fixes.advise(Wait, costAddNode-2, "wait for "+s.source+" to add a node, or to say why it cannot")
	}
	if s.remedy != nil {
		fixes.add(newProposal(*s.remedy))
	}
}

// expectNoNodes is for pods that the autoscaler does not help as things are.
func expectNoNodes(rep *report, fixes *fixList, s scaleUp) {
	if s.isAtUnknownLimit {
		fixes.forbidNodes()
	}
	if s.mayBeLarger && !rep.newNode.kindFits {
		fixes.drop(proposal.cutsRequest)
	}
	if s.refusedBy != "" {
		rep.newNode.doubt()
		rep.newNode.ruleOutSameKind()
	}
	if s.remedy != nil && (s.state == ScaleUpFailed || !rep.newNode.isRuledOut()) {
		fixes.add(newProposal(*s.remedy))
	}
}

// read returns false if no autoscaler has a say.
func (a autoscalerReader) read() (s scaleUp, hasSay bool) {
	events, last := a.latestEvents()
	o := a.facts.outlook()
	hasSpoken := func(source string) bool { return last != nil && last.autoscaler == source }
	source := o.Source
	switch isIdle := o.Obstacle != nil && o.Obstacle.Trouble == fleet.Idle; {
	case source == autoscaler.Karpenter && (len(o.Pools) > 0 || !hasSpoken(autoscaler.ClusterAutoscaler)):
		s = a.readNodePools(o, events, last)
	case source == autoscaler.ClusterAutoscaler && (isIdle || !hasSpoken(source)):
		s = a.fromOutlook(o)
	case hasSpoken(autoscaler.Karpenter):
		source, s = autoscaler.Karpenter, a.readKarpenter(events, last)
	case hasSpoken(autoscaler.ClusterAutoscaler):
		source, s = autoscaler.ClusterAutoscaler, a.withStatus(a.readClusterAutoscaler(events, last), o)
	default:
		return a.readUnreadPools()
	}
	if s.source = source; s.event == nil && hasSpoken(source) {
		s.event = last
	}
	return s, true
}

// latestEvents returns the autoscalers' Events on the oldest pod, and the latest of them.
// They write on each pod only now and then, so failing that it takes another pod's.
func (a autoscalerReader) latestEvents() (events []event, last *event) {
	if len(a.facts.view.related.events) == 0 {
		return nil, nil
	}
	for _, pod := range slices.Concat([]*v1.Pod{a.facts.pod}, a.facts.group.Pods) {
		own := slices.DeleteFunc(a.facts.view.related.eventsAbout(podKind, pod), func(e event) bool { return e.autoscaler == "" })
		e := latest(own, autoscaler.NotTriggered, autoscaler.FailedScheduling, autoscaler.Triggered, autoscaler.Nominated, autoscaler.FailedForPod, autoscaler.InsufficientCapacity)
		if e != nil && pod == a.facts.pod {
			return own, e
		}
		if e != nil && (last == nil || e.last.After(last.last)) {
			events, last = own, e
		}
	}
	return events, last
}

// maxPodsWithEvents bounds the pods of a group that latestRefusal looks through.
const maxPodsWithEvents = 200

// latestRefusal returns an autoscaler's latest word on any of the group's pods for which that is a refusal, or nil. It takes the reasons of its two Events.
func (a autoscalerReader) latestRefusal(source, refuses, accepts string) *event {
	var lastWords []event
	for _, pod := range a.facts.group.Pods[:min(len(a.facts.group.Pods), maxPodsWithEvents)] {
		own := slices.DeleteFunc(a.facts.view.related.eventsAbout(podKind, pod), func(e event) bool { return e.autoscaler != source })
		if e := latest(own, refuses, accepts); e != nil {
			lastWords = append(lastWords, *e)
		}
	}
	return latest(lastWords, refuses)
}
