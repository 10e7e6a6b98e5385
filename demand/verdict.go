package demand

import (
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// uncheckedCauses finds the causes in verdicts that the model has no rule for.
type uncheckedCauses struct {
	byMessage    map[string]string
	knowsDevices bool
}

// of returns such a cause of pod's, or "". Where there is one, no place can be promised.
func (known uncheckedCauses) of(pod *v1.Pod) string {
	verdict, _ := conditions.Get(pod, v1.PodScheduled)
	// The nodes that a pinned pod does not name have a clause that is no cause.
	if !strings.HasPrefix(verdict.Message, "0/") || len(needs.NamedNodes(pod)) > 0 {
		return ""
	}
	cause, seen := known.byMessage[verdict.Message]
	if !seen {
		for _, c := range explain.Parse(verdict.Message) {
			if c.Code == explain.Other || c.Code == explain.Gang || c.Code == explain.Quota || (c.Code == explain.DeviceClaim && !known.knowsDevices) {
				cause = c.String()
			}
		}
		known.byMessage[verdict.Message] = cause
	}
	return cause
}
