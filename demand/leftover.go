package demand

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// explainLeftover says why the pods that still wait have no place. before is the model with none of them placed. forecast may be nil.
func explainLeftover(before *fit.Cluster, packing *pack.Packing, kinds []fit.NodeKind, forecast *fleet.Forecast) (omissions []Omission) {
	if len(packing.Leftover) == 0 {
		return nil
	}
	// With one more node of each kind, a single check covers them all.
	grown, offerOf := packing.Cluster.Clone(), map[string]*fit.NodeKind{}
	for i, kind := range kinds {
		if name := fmt.Sprint("new node of kind ", i); grown.AddNode(kind, name) == nil {
			offerOf[name] = &kinds[i]
		}
	}
	originOf := maps.Clone(offerOf)
	for _, node := range packing.Added {
		originOf[node.Name] = &kinds[node.Kind]
	}
	for _, left := range packing.Leftover {
		result := grown.Check(left.First)
		reason, detail := whyUnplaced(result, offerOf, originOf)
		if reason == NoKindFits && forecast != nil && forecast.HasAutoscaler() {
			var fitting *fit.NodeKind
			for node := range result.Nodes(fit.Fits) {
				fitting = cmp.Or(fitting, offerOf[node.Name])
			}
			reason, detail = withOutlook(forecast, left, fitting, detail)
		}
		if waitsForAVolume(result) && !waitsForAVolume(before.Check(left.First)) {
			reason, detail = Unknown, "it shares a volume that has yet to be made for another pod, and may or may not reach that from other nodes"
		}
		for _, pod := range left.Pods {
			omission := Omission{pod, reason, detail}
			if !slices.Equal(podclaims.Refs(pod), podclaims.Refs(left.Pods[0])) { // The detail may name a claim of the first.
				omission.Detail = "as for " + left.Pods[0].Name + ": " + detail
			}
			omissions = append(omissions, omission)
		}
	}
	return omissions
}

func waitsForAVolume(result *fit.Result) bool {
	return slices.ContainsFunc(result.OnAnyNewNode(), func(b fit.Blocker) bool { return b.Code == fit.VolumeUnbound })
}

// whyUnplaced takes the empty node of each kind in offerOf. originOf has those, and the nodes that the plan adds.
func whyUnplaced(result *fit.Result, offerOf, originOf map[string]*fit.NodeKind) (Reason, string) {
	describe := func(node string) string {
		if kind := originOf[node]; kind != nil {
			return "a new node like " + nodeset.DescribeKind(kind.Nodes[0])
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
	blockers := slices.Clone(answer.Blockers)
	for i, b := range blockers {
		if offerOf[answer.Name] != nil && strings.HasSuffix(b.Object, answer.Name) { // It was made up for that node.
			blockers[i].Object = ""
		}
	}
	return NoKindFits, "on " + describe(answer.Name) + ": " + describeBlockers(blockers)
}

// closestNew returns the answer for a new node that comes close, or else for the closest node of all.
func closestNew(result *fit.Result, offerOf map[string]*fit.NodeKind) fit.NodeResult {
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
