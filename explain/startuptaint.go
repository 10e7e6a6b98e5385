package explain

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// isStartupTaint reports whether a node's NodePool gives it a taint only until some agent has prepared it. Such a taint is never to be tolerated.
func (view *clusterView) isStartupTaint(node *v1.Node, taint v1.Taint) bool {
	return view.fleet.PoolOf(node).IsStartupTaint(taint)
}

func describeStartupTaint(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	where := oneAndOthers(t.origin.Name, len(facts.taintedAlike(b.Detail)))
	rep.found(NodeNotReady, "", fmt.Sprintf("%s still has the start-up taint %s of %s", where, b.Detail, facts.view.fleet.PoolOf(t.origin)))
	rep.newNode.doubt()
}

// adviseOnStartupTaint is for a node that has had its time. One that is on its way gets the autoscaler's advice to wait.
func adviseOnStartupTaint(facts *podFacts, t trial, b fit.Blocker) (proposal, bool) {
	text := fmt.Sprintf("repair the agent that should lift %s from %s, and do not tolerate the taint", b.Detail, t.origin.Name)
	return newProposal(newStep(FixNode, costRepair, text)), facts.view.clock.hasPassed(nodeset.AgentTime, t.origin.CreationTimestamp.Time)
}
