package scenario

import (
	"errors"
	"slices"
	"strings"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// diagnosis is a first look at why a pod has no place, which takes a pass over the nodes.
type diagnosis struct {
	// doubt is as in [shortfall]. If it is not set, cause has the blockers of the closest node.
	doubt string
	cause explain.RootCause
	// fix has not been tried.
	fix explain.Fix
}

// diagnoses has one for each workload whose pod has had no place.
type diagnoses map[workload.Key]diagnosis

func (known diagnoses) of(r *rehearsal, result *sim.Result, key workload.Key, s *sim.Shortfall) diagnosis {
	switch {
	case s.Cause == sim.Unread:
		return diagnosis{doubt: "what would replace its pod is not known"}
	case s.Cause == sim.Refused && errors.Is(s.Refusal, admission.ErrUnknown):
		return diagnosis{doubt: s.Refusal.Error()}
	case s.Cause != sim.NoPlace:
		return diagnosis{}
	}
	if _, isKnown := known[key]; !isKnown {
		known[key] = diagnose(r, result.Cluster().Check(s.Pod), s.Worst)
	}
	return known[key]
}

// diagnose takes the node whose turn it is, if nodes go one at a time.
func diagnose(r *rehearsal, result *fit.Result, turn string) diagnosis {
	if result.State() == fit.Unknown {
		return diagnosis{doubt: "not checked: " + strings.Join(result.Unchecked(), "; ")}
	}
	const few = 8
	withdrawn := r.withdrawn(turn)
	for _, node := range result.Closest(few) {
		if len(node.Blockers) == 0 || slices.Contains(withdrawn, node.Name) {
			continue
		}
		b := node.Blockers[0]
		first := diagnosis{cause: explain.RootCause{Code: explain.Code(b.Code), Text: "no node takes its pod; on " + node.Name + ": " + b.String()}}
		switch b.Code {
		case fit.InsufficientResource, fit.TooManyPods, fit.HostPort, fit.PodAntiAffinity:
			first.fix = byHand(explain.AddNode, "add nodes like "+node.Name+"; plan says how many")
		case fit.TopologySpread:
			first.fix = byHand(explain.ChangeSpread, "set nodeTaintsPolicy: Honor or whenUnsatisfiable: ScheduleAnyway in its spread constraint")
		default:
			first.fix = byHand(explain.OtherAction, "let it run on a node that stays in use, such as "+node.Name)
		}
		return first
	}
	return diagnosis{
		cause: explain.RootCause{Code: explain.NodeUnschedulable, Text: "only nodes that would be out of use take its pod"},
		fix:   byHand(explain.AddNode, "add a node that takes it, and that stays in use"),
	}
}
