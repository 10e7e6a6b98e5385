package explain

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
)

// The pods of a StatefulSet ask for the same, but each has volumes of its own. One may be in a zone with no node while
// the others only lack room, and the scheduler's message may be the same for all, since it stops at a node's first blocker.

// A check costs in proportion to the cluster, so one call gets volumeCheckNodes divided by its nodes for telling such pods apart.
const volumeCheckNodes = 1_000_000

// splitByVolumes puts apart the pods of each division whose own volumes give them other kinds of blocker.
func splitByVolumes(view *clusterView, divisions []*division) (split []*division) {
	if view.asIfRefused || len(view.nodes) == 0 {
		return divisions
	}
	s := volumeSplitter{view: view, checks: volumeCheckNodes / len(view.nodes)}
	for _, d := range divisions {
		first := volumeState(view, d.Pods[0])
		if d.State == conditions.Unschedulable && slices.ContainsFunc(d.Pods, func(pod *v1.Pod) bool { return volumeState(view, pod) != first }) {
			split = append(split, s.split(d)...)
		} else {
			split = append(split, d)
		}
	}
	return split
}

// volumeSplitter has the checks that are left. Once they are used up, further pods stay with the first of their division.
type volumeSplitter struct {
	view   *clusterView
	checks int
}

func (s *volumeSplitter) split(d *division) (parts []*division) {
	byState, byBlockers := map[string]*division{}, map[string]*division{}
	partFor := func(pod *v1.Pod) *division {
		if len(parts) > 0 && (s.checks <= 0 || len(parts) == maxVariants) {
			return parts[0]
		}
		s.checks--
		blockers := kindsOfBlocker(s.view.cluster.Check(pod))
		if byBlockers[blockers] == nil {
			byBlockers[blockers] = &division{Group: Group{Namespace: d.Namespace, Workload: d.Workload, State: d.State}}
			parts = append(parts, byBlockers[blockers])
		}
		return byBlockers[blockers]
	}
	for _, pod := range d.Pods {
		state := volumeState(s.view, pod)
		if byState[state] == nil {
			byState[state] = partFor(pod)
		}
		byState[state].add(pod)
	}
	for _, part := range parts {
		part.clauses = clausesOf(part.oldest)
	}
	return parts
}

// volumeState returns a text that is the same for two pods whose volumes allow the same nodes.
func volumeState(view *clusterView, pod *v1.Pod) string {
	var state strings.Builder
	for _, u := range view.claimsOf(pod) {
		if u.Claim != nil {
			fmt.Fprint(&state, u.Claim.Status.Phase, u.Claim.DeletionTimestamp != nil, u.ClassName(), u.chosenNode(), volumeRequirements(u.Volume))
		}
		state.WriteByte('\n')
	}
	return state.String()
}

// kindsOfBlocker names the codes of the blockers on the closest node.
func kindsOfBlocker(result *fit.Result) string {
	codes := sets.New[fit.Code]()
	for _, node := range result.Closest(1) {
		for _, b := range node.Blockers {
			codes.Insert(b.Code)
		}
	}
	return fmt.Sprint(sets.List(codes))
}
