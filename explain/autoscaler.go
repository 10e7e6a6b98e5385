package explain

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// AutoscalerState says what an autoscaler is doing for a pod.
type AutoscalerState string

// The states.
const (
	// ScalingUp means that a node is on its way.
	ScalingUp AutoscalerState = "ScalingUp"
	// ScaleUpFailed means that a node was asked for, and did not come or does not suit the pod.
	ScaleUpFailed AutoscalerState = "ScaleUpFailed"
	// NotScalingUp means that no node is being added for the pod.
	NotScalingUp AutoscalerState = "NotScalingUp"
)

// Autoscaler is the latest that an autoscaler has said about a group's pods.
type Autoscaler struct {
	// Source is "cluster-autoscaler" or "karpenter".
	Source string          `json:"source"`
	State  AutoscalerState `json:"state"`
	// Text says it for people. Its wording may change.
	Text string `json:"text"`
	// Time is that of the Event on the pod.
	Time metav1.Time `json:"time"`
	// RefusedBy is set if nodes came for the pods, are Ready, and refuse them. It names one of those.
	RefusedBy string `json:"refusedBy,omitempty"`
}

// scaleUp is an autoscaler's doings, with what follows from them.
type scaleUp struct {
	state AutoscalerState
	text  string
	// remedy is the text of a step that lets the autoscaler succeed, if one is known.
	remedy string
	// refusedBy is one of the nodes that came and refuse the pod, if any do.
	refusedBy string
}

// autoscalerReader works out what an autoscaler is doing for a pod, from its Events and status.
type autoscalerReader struct {
	facts *podFacts
	// kindFits is whether a new node of a kind that the cluster has is known to take the pod.
	kindFits bool
}

func hasFailedScaleUp(facts *podFacts, newNode newNodeVerdict) bool {
	reader := autoscalerReader{facts: facts, kindFits: newNode.kindFits}
	events, last := reader.latestEvents()
	return last != nil && reader.readScaleUp(events, last).state == ScaleUpFailed
}

// consultAutoscaler adds what the autoscaler says, and brings the fixes into line with it.
func consultAutoscaler(facts *podFacts, rep *report, fixes *fixList) {
	reader := autoscalerReader{facts: facts, kindFits: rep.newNode.kindFits}
	events, last := reader.latestEvents()
	if last == nil {
		return
	}
	s := reader.readScaleUp(events, last)
	rep.autoscaler = &Autoscaler{Source: last.autoscaler, State: s.state, Text: s.text, Time: metav1.NewTime(last.last), RefusedBy: s.refusedBy}
	if rep.causes[0].Code == Outdated {
		return
	}
	switch {
	case s.state == ScalingUp:
		rep.newNode.reopen() // The autoscaler knows of a kind of node that the cluster may not have yet.
		fixes.forbidNodes()
		fixes.advise(Wait, costWait, "wait for the node that "+last.autoscaler+" has asked for")
	case s.refusedBy != "":
		rep.newNode.doubt()
		rep.newNode.ruleOutSameKind()
		fixes.advise(FixAutoscaler, costUnblock+1, s.remedy)
	case s.remedy == "":
	case s.state == ScaleUpFailed:
		fixes.advise(FixAutoscaler, costTypo+1, s.remedy)
	case !rep.newNode.isRuledOut():
		fixes.advise(FixAutoscaler, costAddNode-1, s.remedy)
	}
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

func (a autoscalerReader) readScaleUp(events []event, last *event) scaleUp {
	if last.autoscaler == autoscaler.Karpenter {
		return a.readKarpenter(events, last)
	}
	return a.readClusterAutoscaler(events, last)
}

// readArrival says what became of the nodes that came for the pod. It returns false if none is in use yet.
func (a autoscalerReader) readArrival(came []*v1.Node) (scaleUp, bool) {
	var refusing, full []string
	var reason fit.Blocker
	for _, node := range came {
		since, usable := nodeset.UsableSince(node)
		if !usable || isUnavailable(node) {
			continue
		}
		answer, _ := a.facts.result.Node(node.Name)
		switch i := slices.IndexFunc(answer.Blockers, func(b fit.Blocker) bool { return a.blockedFromStart(node, b) }); {
		case answer.State == fit.Unknown && !a.facts.view.knows(fit.Pods) && a.facts.view.clock.hasPassed(time.Minute, since): // The scheduler has had time to try it.
			full = append(full, node.Name)
		case answer.State != fit.Blocked:
			return scaleUp{state: ScalingUp, text: "the node " + node.Name + " has come, and nothing that was checked keeps the pod off it"}, true
		case i < 0:
			full = append(full, node.Name)
		case lacksResource(node, answer.Blockers[i]) && !a.facts.view.clock.hasPassed(agentTime, node.CreationTimestamp.Time):
			// Its device plugin may still be starting.
		default:
			if len(refusing) == 0 {
				reason = answer.Blockers[i]
			}
			refusing = append(refusing, node.Name)
		}
	}
	switch {
	case len(refusing) > 0:
		return scaleUp{
			state: ScaleUpFailed, refusedBy: refusing[0],
			text:   fmt.Sprintf("%s came after it asked for a node, and is Ready, but still refuses the pod: %s", oneAndOthers(refusing[0], len(refusing)), reason),
			remedy: "correct the node group of " + refusing[0] + ", or the autoscaler's template of it, since it may keep buying nodes that refuse the pod",
		}, true
	case len(full) > 0:
		return scaleUp{state: NotScalingUp, text: oneAndOthers(full[0], len(full)) + " came, and other pods seem to have taken the room; it has not asked for more"}, true
	default:
		return scaleUp{}, false
	}
}

// blockedFromStart reports whether a node had a blocker before any pod but its DaemonSets' came to it.
func (a autoscalerReader) blockedFromStart(node *v1.Node, b fit.Blocker) bool {
	if b.Code == fit.NodeAffinity || b.Code == fit.UntoleratedTaint || b.Code == fit.VolumeTopology || lacksResource(node, b) {
		return true
	}
	return a.facts.view.isIdle(node)
}

// nodesSince returns the nodes that joined after the pod began to wait, and not long before a time.
func (a autoscalerReader) nodesSince(asked time.Time) []*v1.Node {
	const eventDelay = 30 * time.Second
	return slices.DeleteFunc(slices.Clone(a.facts.view.nodes), func(node *v1.Node) bool {
		return !node.CreationTimestamp.After(a.facts.group.Since) || asked.Sub(node.CreationTimestamp.Time) > eventDelay
	})
}

// awaited is for a node that was asked for, and is not in use. isUnderWay is the autoscaler's own word, if it has given it.
func (a autoscalerReader) awaited(what string, asked time.Time, came []*v1.Node, isUnderWay bool) scaleUp {
	if i := slices.IndexFunc(came, a.facts.isBooting); i >= 0 {
		return scaleUp{state: ScalingUp, text: fmt.Sprintf("it has asked for %s; %s has joined, and is booting", what, came[i].Name)}
	}
	if i := slices.IndexFunc(came, isStarting); i >= 0 { // The remedy is that node's own.
		return scaleUp{state: ScaleUpFailed, text: fmt.Sprintf("it asked for %s; %s joined at %s, but has not come into use", what, came[i].Name, clockTime(came[i].CreationTimestamp.Time))}
	}
	if !isUnderWay && a.facts.view.clock.hasPassed(bootTime, asked) {
		return scaleUp{
			state: ScaleUpFailed, text: fmt.Sprintf("it has asked for %s, but none has come into use for the pod since it first asked, at %s", what, clockTime(asked)),
			remedy: "read the autoscaler's log, and see in the cloud why its nodes do not join",
		}
	}
	return scaleUp{state: ScalingUp, text: "it has asked for " + what + ", which is on its way"}
}
