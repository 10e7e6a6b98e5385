package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
)

// readClusterAutoscaler does not go by a pod's last Event alone. That comes at most once
// in 5 minutes, and a scale-up that fails shows only in the status and its Events.
func (a autoscalerReader) readClusterAutoscaler(events []event, last *event) scaleUp {
	if failure := latest(events, autoscaler.FailedForPod); failure == last || (failure != nil && strings.Contains(last.message, "backoff")) {
		return failedScaleUp("it failed to add a node: "+units.Quote(failure.message), "get more quota from the cloud, or let the node pool use another zone or machine type")
	}
	if trigger := latest(events, autoscaler.Triggered); trigger != nil {
		if s := a.readTrigger(trigger); last == trigger || (s.state == ScaleUpFailed && (s.refusedBy != "" || strings.Contains(last.message, "backoff"))) {
			return s
		}
	}
	return a.readRefusalToScale(last)
}

// withStatus adds to what the Events say what only the status shows: how many nodes are coming, that a maximum leaves some pods without, and the groups at size zero.
func (a autoscalerReader) withStatus(s scaleUp, o fleet.Outlook) scaleUp {
	if a.latestRefusal(autoscaler.ClusterAutoscaler, autoscaler.NotTriggered, autoscaler.Triggered) != nil {
		o = o.WithoutGroupsAtZero()
	}
	switch isFull := o.Obstacle != nil && o.Obstacle.Trouble == fleet.Full; {
	case s.state == ScaleUpFailed || o.Source != autoscaler.ClusterAutoscaler:
		return s
	case o.Prospect == fleet.Coming, isFull:
		return a.fromOutlook(o)
	case s.state == NotScalingUp && s.remedy == nil && len(o.AtZero) > 0 && !a.kindFits:
		s.text += "; it knows the groups at size zero only by their templates: " + listOf(o.AtZero)
		s.remedy = a.templateRemedy(o.AtZero)
	}
	return s
}

// templateRemedy is for a pod that asks for a label or a device which no node has. It returns nil for any other.
func (a autoscalerReader) templateRemedy(groups []string) *step {
	var lacking []string
	for _, r := range fewestUnmet(a.facts.pod, a.facts.view.isMetSomewhere) {
		lacking = append(lacking, r.String())
	}
	for _, name := range needs.ExtendedResources(a.facts.pod) {
		if !a.facts.view.index.Lists(name) {
			lacking = append(lacking, string(name))
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	text := fmt.Sprintf("if a node group at size zero (%s) has %s, say so in its template, as by a node-template tag", listOf(groups), listOf(lacking))
	return new(newStep(FixAutoscaler, costAddNode-1, text))
}

func (a autoscalerReader) readTrigger(trigger *event) scaleUp {
	names := autoscaler.GrownGroups(trigger.message)
	if len(names) == 0 { // The wording is not the usual one.
		for _, g := range a.ownGroups() {
			names = append(names, g.Name)
		}
	}
	isOwned := func(node *v1.Node) bool {
		return slices.ContainsFunc(names, func(name string) bool { return autoscaler.SeemsToOwn(name, node) })
	}
	var short []string
	var failure scaleUp
	inProgress := false
	for _, name := range names {
		short = append(short, autoscaler.ShortName(name))
		if s, failed := a.failureOf(name, trigger); failed {
			failure = s
		} else if a.group(name).ScaleUp.Status == autoscaler.InProgress {
			inProgress = true
		}
	}

	came := a.nodesSince(trigger.first)
	if inProgress || len(a.facts.view.fleet.Groups()) > 1 || len(a.facts.view.related.grown) > len(names) || slices.ContainsFunc(a.facts.view.nodes, isOwned) { // Other groups may have grown too.
		came = slices.DeleteFunc(came, func(node *v1.Node) bool { return !isOwned(node) })
	}
	what := "a node" + withList(" in the group ", short)
	switch arrival, arrived := a.readArrival(came); {
	case arrived && arrival.state != NotScalingUp:
		return arrival
	case inProgress:
		return a.awaited(what, trigger.last, came, true)
	case failure.state != "":
		return failure
	case arrived && !slices.ContainsFunc(came, isUnavailable) && len(a.nodesSince(trigger.last)) > 0:
		return arrival
	default:
		return a.awaited(what, trigger.last, came, false)
	}
}

// group returns a node group's status, which is empty if that is not known.
func (a autoscalerReader) group(name string) autoscaler.Group {
	for _, g := range a.facts.view.fleet.Groups() {
		if g.Name == name {
			return g
		}
	}
	return autoscaler.Group{}
}

// failureOf reports whether a group is backing off, or has failed to grow since a trigger, if one is given.
func (a autoscalerReader) failureOf(name string, trigger *event) (scaleUp, bool) {
	about := slices.DeleteFunc(slices.Clone(a.facts.view.related.events[objectKey{kind: autoscaler.ClusterAutoscaler}]), func(e event) bool {
		return !autoscaler.Mentions(e.message, name)
	})
	said := cmp.Or(latest(about, autoscaler.FailedToScaleUp, autoscaler.ScaleUpFailed, autoscaler.TimedOut), &event{})
	status := a.group(name).ScaleUp
	failedSince := trigger != nil && said.message != "" && !said.last.Before(trigger.last) && status.Status != autoscaler.InProgress
	if status.Status != autoscaler.Backoff && !failedSince {
		return scaleUp{}, false
	}
	short := autoscaler.ShortName(name)
	s := failedScaleUp("it failed to grow the group "+short, "put right what keeps the node group "+short+" from growing")
	if why := cmp.Or(status.BackoffInfo.ErrorMessage, said.message); why != "" {
		s.text += ": " + units.Quote(why)
	}
	if said.reason == autoscaler.TimedOut && status.BackoffInfo.ErrorMessage == "" {
		s.text += ", so the scale-up timed out"
	}
	return s, true
}

// readRefusalToScale is for an Event that counts node groups without naming them. It
// says "max size" and "backoff" even of groups that the pod cannot use.
func (a autoscalerReader) readRefusalToScale(e *event) scaleUp {
	isCapped, isBackingOff := strings.Contains(e.message, "max "), strings.Contains(e.message, "backoff")
	raise := func(text string) *step { return new(newStep(FixAutoscaler, costAddNode-1, text)) }
	own := a.ownGroups()
	for _, g := range own {
		if s, failed := a.failureOf(g.Name, nil); failed {
			return s
		}
	}
	if i := slices.IndexFunc(own, autoscaler.Group.IsAtMaximum); i >= 0 {
		name := autoscaler.ShortName(own[i].Name)
		return scaleUp{
			state: NotScalingUp, text: fmt.Sprintf("no node will come: the group %s is at its maximum of %s", name, units.Count(own[i].Health.MaxSize, "node")),
			remedy: raise("raise the maximum size of the node group " + name),
		}
	}

	_, reasons, _ := strings.Cut(e.message, ": ")
	s := scaleUp{state: NotScalingUp, text: "no node will come"}
	if reasons = strings.TrimSpace(reasons); reasons != "" {
		s.text += "; of its node groups it says " + units.Quote(reasons)
	}
	switch isAll := !strings.Contains(reasons, ", "); {
	case !isCapped && !isBackingOff:
	case !a.kindFits && !isAll:
		s.text += ", where a maximum or a backoff may be that of a group which the pod cannot use"
	case isBackingOff && !isCapped:
		s = failedScaleUp(s.text, "see in the ConfigMap "+autoscaler.StatusName+" why the pod's node group failed to grow")
	case a.kindFits && isBackingOff:
		s.remedy = raise("see in the ConfigMap " + autoscaler.StatusName + " whether the pod's node group is at its maximum, or failed to grow")
	case a.kindFits || !a.facts.view.knows(fit.Pods):
		s.remedy = raise("raise the autoscaler's maximum for the pod's node group, or for the cluster")
	}
	return s
}

// ownGroups returns the node groups that seem to make nodes for the pod: those of its
// own nodes if another of them would do, or if it selects none, those that it names.
func (a autoscalerReader) ownGroups() []autoscaler.Group {
	selectsAny := len(a.facts.eligible) > 0 && needs.Of(a.facts.pod).Selects(a.facts.eligible[0])
	return slices.DeleteFunc(slices.Clone(a.facts.view.fleet.Groups()), func(g autoscaler.Group) bool {
		isNamed := slices.ContainsFunc(requirementsOf(a.facts.pod)[0], func(r requirement) bool {
			return r.isOneLabel() && autoscaler.IsNamedAfter(g.Name, r.Key, r.Values[0])
		})
		if !selectsAny {
			return !isNamed
		}
		return !a.kindFits || !(isNamed || slices.ContainsFunc(a.facts.eligible, func(node *v1.Node) bool { return autoscaler.SeemsToOwn(g.Name, node) }))
	})
}
