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
func (d *diagnosis) explainOutdated() bool {
	if d.result.State() == fit.Blocked || slices.ContainsFunc(d.clauses, d.isUnchecked) {
		return false
	}
	node := d.nodeAfterVerdict()
	if node == nil {
		return false
	}
	if !d.knows(fit.Pods) {
		d.note("the verdict may be outdated: the node " + node.Name + " came after it, and suits the pod if it has room")
		return false
	}
	d.ruleOutNewNode()
	d.found(Outdated, node.Name, fmt.Sprintf("the verdict is outdated: the node %s came into use after it, and fits the pod", node.Name))
	wait := d.newTrial().on(node).with(Wait, costWait, "wait for the scheduler to try again")
	if since, _ := nodeset.UsableSince(node); d.hasPassed(retryPeriod, since) {
		d.advise(FixScheduler, costWait, fmt.Sprintf("check that %q is running, since it should have tried that node by now", needs.Scheduler(d.pod)))
	}
	d.candidates = append(d.candidates, wait.candidate(d.result.State()))
	return true
}

// nodeAfterVerdict returns the first of the nodes that may take the pod, if the
// scheduler cannot have seen any of them. If it saw one, it refused a node that fits.
func (d *diagnosis) nodeAfterVerdict() (first *v1.Node) {
	judgedAt, exact := record.VerdictWrittenAt(d.pod)
	if !exact {
		judgedAt = conditions.TransitionTime(d.pod)
	}
	for node := range d.result.Nodes(d.result.State()) {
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
	if !exact && !d.countsOnlyOlderNodes(judgedAt) {
		return nil
	}
	return first
}

func (d *diagnosis) countsOnlyOlderNodes(at time.Time) bool {
	counted, known := record.NodesCounted(message(d.pod))
	if !known {
		return false
	}
	for _, node := range d.nodes {
		if !node.CreationTimestamp.After(at) {
			counted--
		}
	}
	return counted <= 0
}

// explainDisagreement is for a pod that has a verdict and yet fits some node.
func (d *diagnosis) explainDisagreement() {
	d.doubtNewNode()
	if d.beyondModel {
		d.note(fmt.Sprintf("the scheduler's cause %s is not among the rules that were checked, so the pod may not really fit", d.causes[0].Code))
		return
	}
	d.note(fmt.Sprintf("the scheduler and this check disagree, as the pod fits %s: room may have come free since the verdict, "+
		"a dump may lack running pods, or the scheduler may have plugins of its own", d.result.Closest(1)[0].Name))
	c := costLastResort
	if !d.hasPassed(retryPeriod, d.group.Since) {
		c = costWait
	}
	d.advise(Wait, c, "wait for the scheduler's next try, which comes within about 5 minutes if it is running")
}
