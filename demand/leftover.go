package demand

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/nodeset"
)

// leftOver says why the pods that still wait have no place.
func (p *packer) leftOver(rollouts []*rollout) (omissions []Omission) {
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
	for _, g := range groups {
		reason, detail := whyUnplaced(grown.Check(g[0].named), offerOf)
		for _, m := range g {
			omissions = append(omissions, Omission{m.pod, reason, detail})
		}
	}
	return omissions
}

func whyUnplaced(result *fit.Result, offerOf map[string]*offer) (Reason, string) {
	ties := result.OnAnyNewNode()
	switch {
	case result.State() == fit.Unknown:
		return Unknown, "not checked: " + strings.Join(result.Unchecked(), "; ")
	case len(ties) > 0:
		return NoNodeHelps, describeBlockers(ties)
	case len(offerOf) == 0:
		return NoKindFits, "there is no kind of node to add"
	}
	// The closest node that exists stands for its kind, if no new one is among the few closest.
	const few = 10
	closest := result.Closest(few)
	i := slices.IndexFunc(closest, func(node fit.NodeResult) bool { return offerOf[node.Name] != nil })
	switch {
	case closest[0].State != fit.Blocked:
		return NoKindFits, "it would fit only with further nodes that no other pod needs"
	case i < 0:
		return NoKindFits, "on " + closest[0].Name + ": " + describeBlockers(closest[0].Blockers)
	default:
		return NoKindFits, "on a new node like " + nodeset.DescribeKind(offerOf[closest[i].Name].kind.Nodes[0]) + ": " + describeBlockers(closest[i].Blockers)
	}
}
