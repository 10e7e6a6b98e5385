package demand

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// leftOver says why the pods that still wait have no place. before is the model with none of them placed.
func (p *packer) leftOver(before *fit.Cluster, rollouts []*rollout) (omissions []Omission) {
	var groups [][]*member
	for _, c := range p.classes {
		groups = append(groups, c.waiting)
	}
	for _, r := range rollouts { // Its first pod holds up the others.
		groups = append(groups, r.waiting)
	}
	if groups = slices.DeleteFunc(groups, func(g []*member) bool { return len(g) == 0 }); len(groups) == 0 {
		return nil
	}

	// With one more node of each kind, a single check covers them all.
	grown, offerOf := p.cluster.Clone(), map[string]*offer{}
	for i, o := range p.growth.offers {
		if name := fmt.Sprint("new node of kind ", i); grown.AddNode(o.kind, name) == nil {
			offerOf[name] = o
		}
	}
	originOf := maps.Clone(offerOf)
	for _, b := range p.bins[p.existing:] {
		originOf[b.name] = b.offer
	}
	for _, g := range groups {
		result := grown.Check(g[0].named)
		reason, detail := whyUnplaced(result, offerOf, originOf)
		if waitsForAVolume(result) && !waitsForAVolume(before.Check(g[0].named)) {
			reason, detail = Unknown, "it shares a volume that has yet to be made for another pod, and may or may not reach that from other nodes"
		}
		for _, m := range g {
			omissions = append(omissions, Omission{m.pod, reason, detail})
		}
	}
	return omissions
}

func waitsForAVolume(result *fit.Result) bool {
	return slices.ContainsFunc(result.OnAnyNewNode(), func(b fit.Blocker) bool { return b.Code == fit.VolumeUnbound })
}

// whyUnplaced takes the empty node of each kind in offerOf. originOf has those, and the nodes that the plan adds.
func whyUnplaced(result *fit.Result, offerOf, originOf map[string]*offer) (Reason, string) {
	describe := func(node string) string {
		if o := originOf[node]; o != nil {
			return "a new node like " + nodeset.DescribeKind(o.kind.Nodes[0])
		}
		return "the node " + node
	}
	if result.State() == fit.Unknown {
		detail := "not checked: " + strings.Join(result.Unchecked(), "; ")
		nodes := slices.Collect(result.Nodes(fit.Unknown))
		if len(nodes) > 0 { // One that exists comes first.
			i := slices.IndexFunc(nodes, func(node *v1.Node) bool { return originOf[node.Name] == nil })
			detail += "; nothing else keeps it off " + describe(nodes[max(0, i)].Name)
		}
		return Unknown, detail
	}

	closest := result.Closest(1)
	switch ties := result.OnAnyNewNode(); {
	case len(ties) > 0 && len(closest) > 0 && len(closest[0].Blockers) > 0 && !slices.Contains(closest[0].Blockers, ties[0]):
		return NoNodeHelps, fmt.Sprintf("%s; on %s: %s", describeBlockers(ties), describe(closest[0].Name), describeBlockers(closest[0].Blockers))
	case len(ties) > 0:
		return NoNodeHelps, describeBlockers(ties)
	case len(offerOf) == 0:
		return NoKindFits, "there is no working kind of node to add"
	case result.State() == fit.Fits:
		return NoKindFits, "it would fit only with further nodes that no other pod needs"
	}
	answer := closestNew(result, offerOf)
	return NoKindFits, "on " + describe(answer.Name) + ": " + describeBlockers(answer.Blockers)
}

// closestNew returns the answer for a new node that comes close, or else for the closest node of all.
func closestNew(result *fit.Result, offerOf map[string]*offer) fit.NodeResult {
	const few = 10
	closest := result.Closest(few)
	if i := slices.IndexFunc(closest, func(node fit.NodeResult) bool { return offerOf[node.Name] != nil }); i >= 0 {
		return closest[i]
	}
	for node := range result.MeantFor() {
		if offerOf[node.Name] != nil {
			answer, _ := result.Node(node.Name)
			return answer
		}
	}
	return closest[0]
}
