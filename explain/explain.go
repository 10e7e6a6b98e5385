package explain

import (
	"slices"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// explainGroup fills in all of g that follows from the facts about its oldest pod.
func explainGroup(g *Group, facts *podFacts) {
	rep := &report{}
	fixes := &fixList{}
	diagnose(facts, rep, fixes)

	g.Fixes = chooseFixes(facts, rep, fixes)
	g.NextStep = g.Fixes[0].Text
	g.RootCause = rep.rootCause()
	g.Findings = rep.findings
	g.NewNodeHelps = rep.newNode.answer()
	g.Autoscaler = rep.autoscaler
}

// diagnose turns to the first explanation that applies. Each records at least one cause.
func diagnose(facts *podFacts, rep *report, fixes *fixList) {
	switch {
	case facts.group.State == conditions.Gated:
		explainGates(facts, rep, fixes)
	case explainProvisioning(facts, rep, fixes):
	case explainResourceClaims(facts, rep, fixes):
	case explainNomination(facts, rep, fixes):
	case len(facts.clauses) > 0, facts.view.asIfRefused && facts.isBlockedEverywhere(), failsOnDevices(facts):
		explainRefusal(facts, rep, fixes)
	case facts.view.asIfRefused && len(facts.view.nodes) == 0 && facts.view.knows(fit.Nodes):
		rep.found(NoNodes, "", "the cluster has no nodes")
		fixes.advise(AddNode, costAddNode, "add a node")
		consultAutoscaler(facts, rep, fixes)
	default:
		explainSilence(facts, rep, fixes)
	}
}

// explainRefusal is for a pod that the scheduler has refused, or would refuse.
func explainRefusal(facts *podFacts, rep *report, fixes *fixList) {
	notePins(facts, rep, fixes)
	if facts.isBlockedEverywhere() {
		addCausesBeyondModel(facts, rep, fixes)
		s := search{facts: facts, report: rep, fixes: fixes}
		s.run()
		explainPriority(facts, rep, fixes)
	} else if !explainOutdated(facts, rep, fixes) {
		explainFromMessage(facts, rep, fixes)
	}
	notePreempted(facts, rep)
	offerNewerRevision(facts, rep, fixes)
	consultAutoscaler(facts, rep, fixes)
}

// chooseFixes drops the fixes that the report speaks against, and returns the best
// of the rest. There is at least one.
func chooseFixes(facts *podFacts, rep *report, fixes *fixList) []Fix {
	fixes.drop(facts.view.comesTooLate)
	if rep.newNode.isRuledOut() {
		fixes.drop(proposal.onlyAddsNode)
	}
	if slices.ContainsFunc(fixes.proposals, func(p proposal) bool { return awaitsBoot(facts, p) }) {
		fixes.forbidNodes()
	}
	if rep.beyondModel || needs.AddedByScheduler(facts.pod, facts.group.Message) != "" {
		fixes.markUntried()
	}
	c := newCompleter(facts.target, facts.pod)
	best := fixes.best(c)
	if len(best) == 0 {
		advice := newStep(OtherAction, costLastResort, "no change that was tried places the pod without harm, so go through its blockers on each node")
		best = append(best, c.resultOf(attempt{proposal: newProposal(advice)}))
	}
	for _, finding := range best[0].findings {
		rep.note(finding)
	}
	chosen := make([]Fix, len(best))
	for i, r := range best {
		chosen[i] = r.Fix
	}
	return chosen
}
