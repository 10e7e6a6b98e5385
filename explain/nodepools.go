package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
)

// karpenterEventLife is how long one of its Events is taken to hold. It repeats one that still does within 5 minutes.
const karpenterEventLife = 10 * time.Minute

// readNodePools goes by Karpenter's objects. Its Events are limited in rate, and may be minutes out of date, so they
// count only for what the objects cannot show: the instance types, and the NodeClaims that it has replaced.
func (a autoscalerReader) readNodePools(o fleet.Outlook, events []event, last *event) scaleUp {
	if o.Prospect == fleet.Cannot {
		return a.fromOutlook(o)
	}
	if s, hasFailed := a.readReplacedClaims(o, events); hasFailed {
		return s
	}
	if o.Prospect == fleet.Coming {
		return a.fromOutlook(o)
	}
	if refusal := a.latestRefusal(autoscaler.Karpenter, autoscaler.FailedScheduling, autoscaler.Nominated); refusal != nil {
		if s, holds := a.readRefusal(o, refusal); holds {
			return s
		}
	}
	if last != nil && last.reason == autoscaler.Nominated {
		if s, holds := a.readNominee(o, events, last); holds {
			return s
		}
	}
	s := a.fromOutlook(o)
	objects := a.facts.view.related.objects()
	wouldBeSeen := objects.IsWhole(catalog.NodeClaims, metav1.NamespaceAll) && (o.Prospect == fleet.Can || objects.IsWhole(catalog.Events, a.facts.pod.Namespace))
	if !s.isImminent && s.state != ScalingUp && wouldBeSeen {
		return scaleUp{
			state: NotScalingUp, text: "it has neither asked for a node nor said why, though " + o.Text, mayBeLarger: true,
			remedy: new(newStep(FixAutoscaler, costAddNode-1, "check that Karpenter is running, and read its log")),
		}
	}
	return s
}

// readReplacedClaims finds a pool whose nodes never register, before it says so itself. Karpenter
// replaces such a NodeClaim after 15 minutes, so the one that is there is always young.
func (a autoscalerReader) readReplacedClaims(o fleet.Outlook, events []event) (_ scaleUp, hasFailed bool) {
	for _, e := range events {
		claim, _ := autoscaler.Nomination(e.message)
		i := slices.IndexFunc(o.Pools, func(p *fleet.Pool) bool { return p.HasClaimNamed(claim) })
		if e.reason != autoscaler.Nominated || i < 0 || o.Pools[i].LastRegistration().After(e.first) || len(o.Coming) == 0 {
			continue
		}
		if pool := o.Pools[i]; e.last.Sub(e.first) > nodeset.AgentTime && a.facts.view.clock.hasPassed(nodeset.BootTime, e.first) {
			text := fmt.Sprintf("no node of %s has registered since it asked for %s, at %s", pool, claim, units.ClockTime(e.first))
			return failedScaleUp(text, pool.RegistrationRemedy()), true
		}
	}
	return scaleUp{}, false
}

// readRefusal returns false if the objects show that a FailedScheduling Event is out of date.
func (a autoscalerReader) readRefusal(o fleet.Outlook, refusal *event) (_ scaleUp, holds bool) {
	var names []string
	for _, pool := range o.Pools {
		names = append(names, pool.Name)
	}
	clauses, _ := ownClauses(refusal.message, names)
	isAboutSize, isAboutLimits := slices.ContainsFunc(clauses, autoscaler.IsAboutSize), slices.ContainsFunc(clauses, autoscaler.IsAboutLimits)
	s := scaleUp{state: NotScalingUp, event: refusal}
	remedy := "let " + o.Pools[0].String() + " make the kind of node that the pod needs"
	needed := describeRequests(needs.Requests(a.facts.pod))
	switch key := autoscaler.UnmetTopologyKey(clauses); {
	case key != "":
		remedy = fmt.Sprintf("let %s make nodes with another value of %s", o.Pools[0], key)
	case o.Obstacle != nil && (isAboutSize || isAboutLimits):
		s.text = o.Obstacle.Text + ", and no instance type that takes the pod fits in the rest"
		s.remedy, s.mayBeLarger = remedyFor(o.Obstacle), true
		return s, true
	case isAboutLimits && !isAboutSize && o.Prospect == fleet.Can:
		return s, false
	case isAboutLimits && !isAboutSize:
		remedy = "raise the limits of " + o.Pools[0].String()
	case isAboutSize:
		remedy = fmt.Sprintf("let %s use an instance type that has %s to spare, beside its DaemonSet pods", o.Pools[0], needed)
	case slices.ContainsFunc(clauses, autoscaler.IsAboutInstanceTypes):
		remedy = fmt.Sprintf("let %s use an instance type that is on offer with the labels which the pod selects, and has %s to spare", o.Pools[0], needed)
	}
	// The pool or a DaemonSet may have changed since, and Karpenter writes no new refusal for 5 minutes.
	s.text = fmt.Sprintf("at %s it found no node for the pod in %s: %s", units.ClockTime(refusal.last), o.Pools[0], quoteClauses(clauses))
	if isAboutSize && o.Prospect == fleet.Can {
		s.state, s.text = MayScaleUp, s.text+"; but as things are now, "+o.Text
	}
	s.remedy = new(newStep(FixAutoscaler, costAddNode-1, remedy))
	return s, true
}

// readNominee is for a pod that the forecast has no coming node for, though Karpenter has named one. It returns false if that tells nothing more.
func (a autoscalerReader) readNominee(o fleet.Outlook, events []event, nominated *event) (_ scaleUp, holds bool) {
	objects := a.facts.view.related.objects()
	if !objects.IsWhole(catalog.NodeClaims, metav1.NamespaceAll) {
		return a.readNomination(events, nominated), true
	}
	name, nodeName := autoscaler.Nomination(nominated.message)
	if claim, exists := store.Get[*custom.NodeClaim](objects, "", name); exists {
		nodeName = claim.Status.NodeName
	}
	if slices.ContainsFunc(a.facts.view.fleet.Coming(), func(arrival fleet.Arrival) bool { return arrival.Name == name }) && o.Obstacle == nil {
		return scaleUp{state: ScalingUp, text: "it has asked for the node " + name + ", which is on its way"}, true
	}
	node := a.facts.view.byName[nodeName]
	if node == nil || a.facts.view.clock.hasPassed(karpenterEventLife, nominated.last) {
		return scaleUp{}, false
	}
	if s, isOld := a.readOldNode(node); isOld {
		return s, a.facts.view.clock.hasPassed(fleet.AnswerTime, a.facts.group.Since)
	}
	s, _ := a.readArrival([]*v1.Node{node})
	return s, s.refusedBy != ""
}

// describeRequests writes those that decide a machine's type.
func describeRequests(requests v1.ResourceList) string {
	var amounts []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if amount := requests[name]; !amount.IsZero() {
			amounts = append(amounts, units.Up(name, amount)+" "+string(name))
		}
	}
	return cmp.Or(listOf(amounts), "room for a pod")
}
