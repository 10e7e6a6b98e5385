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
	checks := volumeCheckNodes / len(view.nodes)
	for _, d := range divisions {
		states := volumeStates(view, d)
		if len(slices.Compact(slices.Clone(states))) < 2 {
			split = append(split, d)
			continue
		}
		var parts []*division
		byState, byBlockers := map[string]*division{}, map[string]*division{}
		for i, pod := range d.Pods {
			if byState[states[i]] == nil && (checks > 0 || len(parts) == 0) {
				checks--
				blockers := kindsOfBlocker(view.cluster.Check(pod))
				if byBlockers[blockers] == nil && len(parts) < maxVariants {
					byBlockers[blockers] = &division{Group: Group{Namespace: d.Namespace, Workload: d.Workload, State: d.State}}
					parts = append(parts, byBlockers[blockers])
				}
				byState[states[i]] = byBlockers[blockers]
			}
			if byState[states[i]] == nil {
				byState[states[i]] = parts[0]
			}
			byState[states[i]].add(pod)
		}
		for _, part := range parts {
			part.clauses = clausesOf(part.oldest)
		}
		split = append(split, parts...)
	}
	return split
}

// volumeStates returns a text for each refused pod, which is the same for two whose volumes allow the same nodes.
func volumeStates(view *clusterView, d *division) (states []string) {
	if d.State != conditions.Unschedulable {
		return nil
	}
	for _, pod := range d.Pods {
		states = append(states, volumeState(view, pod))
	}
	return states
}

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
