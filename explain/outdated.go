package explain

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// retryPeriod is the longest that a working scheduler leaves a refused pod alone.
const retryPeriod = 6 * time.Minute

// explainOutdated is for a pod that fits only on nodes which the scheduler has not tried.
func explainOutdated(facts *podFacts, rep *report, fixes *fixList) bool {
	if facts.result.State() == fit.Blocked || slices.ContainsFunc(facts.clauses, facts.isUnchecked) {
		return false
	}
	node := nodeAfterVerdict(facts)
	if node == nil {
		return false
	}
	if !facts.view.knows(fit.Pods) {
		rep.note("the verdict may be outdated: the node " + node.Name + " came after it, and suits the pod if it has room")
		return false
	}
	rep.newNode.ruleOut()
	rep.found(Outdated, node.Name, fmt.Sprintf("the verdict is outdated: the node %s came into use after it, and fits the pod", node.Name))
	wait := facts.newTrial().on(node).with(Wait, costWait, "wait for the scheduler to try again")
	if since, _ := nodeset.UsableSince(node); facts.view.clock.hasPassed(retryPeriod, since) {
		fixes.advise(FixScheduler, costWait, fmt.Sprintf("check that %q is running, since it should have tried that node by now", needs.Scheduler(facts.pod)))
	}
	fixes.add(wait.proposal(facts.result.State()))
	return true
}

// nodeAfterVerdict returns the first of the nodes that may take the pod, if the
// scheduler cannot have seen any of them. If it saw one, it refused a node that fits.
func nodeAfterVerdict(facts *podFacts) (first *v1.Node) {
	judgedAt, exact := record.VerdictWrittenAt(facts.pod)
	if !exact {
		judgedAt = conditions.TransitionTime(facts.pod)
	}
	for node := range facts.result.Nodes(facts.result.State()) {
		since := node.CreationTimestamp.Time
		if exact {
			since, _ = nodeset.UsableSince(node)
		}
		if !since.After(judgedAt) {
			return nil
		}
		if first == nil {
			first = node
		}
	}
	// The condition's own time is that of the first failure, and the scheduler may have
	// tried since. It has seen no later node if its message counts none.
	if !exact && !countsOnlyOlderNodes(facts, judgedAt) {
		return nil
	}
	return first
}

func countsOnlyOlderNodes(facts *podFacts, at time.Time) bool {
	counted, known := record.NodesCounted(message(facts.pod))
	if !known {
		return false
	}
	for _, node := range facts.view.nodes {
		if !node.CreationTimestamp.After(at) {
			counted--
		}
	}
	return counted <= 0
}

// explainDisagreement is for a pod that has a verdict and yet fits some node.
func explainDisagreement(facts *podFacts, rep *report, fixes *fixList) {
	rep.newNode.doubt()
	if rep.beyondModel {
		rep.note(fmt.Sprintf("the scheduler's cause %s is not among the rules that were checked, so the pod may not really fit", rep.causes[0].Code))
		return
	}
	rep.note(fmt.Sprintf("the scheduler and this check disagree, as the pod fits %s: room may have come free since the verdict, "+
		"a dump may lack running pods, or the scheduler may have plugins of its own", facts.result.Closest(1)[0].Name))
	c := costLastResort
	if !facts.view.clock.hasPassed(retryPeriod, facts.group.Since) {
		c = costWait
	}
	fixes.advise(Wait, c, "wait for the scheduler's next try, which comes within about 5 minutes if it is running")
}
