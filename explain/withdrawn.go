package explain

import (
	"fmt"
	"slices"

	"github.com/unschedwatch/unschedwatch/fit"
)

// comesTooLate reports whether a proposal would use a node that is withdrawn, or could not be carried out as a preventive fix.
func (view *clusterView) comesTooLate(p proposal) bool {
	if p.origin != nil && view.withdrawn.Has(p.origin.Name) && !p.addsNode() {
		return true
	}
	return view.isPreventive && slices.ContainsFunc([]Action{Wait, FreeNode, RecreatePod, ChangeReplicas}, p.has)
}

// explainConfinement is for a pod that suits only nodes which are withdrawn. The cause is what keeps it from the closest of the others.
func (s *search) explainConfinement(base trial, result *fit.Result) {
	view, own := s.facts.view, s.facts.eligible[0]
	offerNewNode(s.facts, s.report, s.fixes, base)
	closest := result.Closest(len(s.facts.eligible) + maxExamined)
	i := slices.IndexFunc(closest, func(r fit.NodeResult) bool { return !view.withdrawn.Has(r.Name) })
	if i < 0 {
		s.report.found(NoNodes, "", "no other node that could take it stays in use")
		s.fixes.advise(AddNode, costNewKind, "add a node")
		return
	}
	other, b := closest[i], closest[i].Blockers[0]
	isConfining := func(b fit.Blocker) bool { return b.Code != fit.InsufficientResource && b.Code != fit.TooManyPods }
	if j := slices.IndexFunc(other.Blockers, isConfining); j >= 0 {
		b = other.Blockers[j]
	}
	text := fmt.Sprintf("it can run only on %s, which would be out of use; on %s: %s", oneAndOthers(own.Name, len(s.facts.eligible)), other.Name, b)
	s.report.found(Code(b.Code), b.Subject.Claim, text)
	if b.Code != fit.VolumeTopology {
		s.explore(base.on(view.byName[other.Name]), new(maxTrials))
		return
	}
	if !s.report.newNode.kindFits {
		s.report.newNode.ruleOut()
	}
	s.fixes.advise(FixVolume, costLastResort, "see that "+s.facts.group.Workload.String()+" can do without this pod, or move its data to storage that other nodes can reach")
}
