// Package autoscaler reads what Cluster Autoscaler and Karpenter publish: their Events,
// and the former's status. It does no I/O.
package autoscaler

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
)

// The autoscalers.
const (
	ClusterAutoscaler = "cluster-autoscaler"
	Karpenter         = "karpenter"
)

// The reasons of Cluster Autoscaler's Events. The last three are on its status.
const (
	Triggered       = "TriggeredScaleUp"
	NotTriggered    = "NotTriggerScaleUp"
	FailedForPod    = "FailedScaleUp" // Only GKE's writes it.
	FailedToScaleUp = "FailedToScaleUpGroup"
	ScaleUpFailed   = "ScaleUpFailed"
	TimedOut        = "ScaleUpTimedOut"
)

// The reasons of Karpenter's Events. The last two are on a NodeClaim.
const (
	Nominated            = "Nominated"
	FailedScheduling     = "FailedScheduling"
	InsufficientCapacity = "InsufficientCapacityError"
	NodeClassNotReady    = "NodeClassNotReady"
)

// SourceOf returns the autoscaler that wrote an Event about scaling up, or "".
func SourceOf(event *v1.Event) string {
	component := cmp.Or(event.Source.Component, event.ReportingController)
	switch event.Reason {
	case Triggered, NotTriggered, FailedForPod, FailedToScaleUp, ScaleUpFailed, TimedOut:
		return ClusterAutoscaler
	case Nominated, FailedScheduling, InsufficientCapacity, NodeClassNotReady:
		// The scheduler writes FailedScheduling too. EKS Auto Mode is Karpenter by another name.
		if strings.Contains(component, Karpenter) || component == "eks-auto-mode/compute" {
			return Karpenter
		}
	}
	return ""
}

var grownGroup = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{(\S+) \d+->\d+`) })

// GrownGroups returns the node groups in the message of a [Triggered] Event, which
// ends like "[{workers 2->3 (max: 5)}]".
func GrownGroups(message string) []string {
	var names []string
	for _, match := range grownGroup().FindAllStringSubmatch(message, -1) {
		names = append(names, match[1])
	}
	return names
}

// Nomination returns the names in the message of a [Nominated] Event, which ends
// like ": nodeclaim/workers-x2k8p, node/worker-7". Either may be empty.
func Nomination(message string) (nodeClaim, node string) {
	for word := range strings.FieldsSeq(message) {
		switch kind, name, _ := strings.Cut(strings.TrimSuffix(word, ","), "/"); kind {
		case "nodeclaim", "machine":
			nodeClaim = name
		case "node":
			node = name
		}
	}
	return nodeClaim, node
}

// Mentions reports whether the message of an Event on the status is about a node group.
func Mentions(message, group string) bool {
	return strings.Contains(message+" ", "group "+group+" ") || strings.Contains(message, "group "+group+":")
}

var longRequirements = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:,| and) requirements[= ].*\](, resources=|$| \()`)
})

// Clauses divides the message of a [FailedScheduling] Event, which has about one clause for each NodePool.
func Clauses(message string) []string {
	return strings.Split(strings.TrimPrefix(message, "Failed to schedule pod, "), "; ")
}

// IsAboutPool reports whether a clause names a NodePool. Those about a taint or a label do not.
func IsAboutPool(clause, pool string) bool {
	return slices.ContainsFunc([]string{"NodePool=" + pool + ")", `nodepool "` + pool + `"`, "karpenter.sh/nodepool In [" + pool + "]"}, func(name string) bool {
		return strings.Contains(clause, name)
	})
}

// IsAboutMismatch reports whether a clause only says that the pod is not for some NodePool.
func IsAboutMismatch(clause string) bool {
	return strings.Contains(clause, "did not tolerate") || strings.Contains(clause, "incompatible requirements")
}

// IsAboutLimits reports whether a clause says that a NodePool is full. Karpenter says so even of one that the pod cannot use.
func IsAboutLimits(clause string) bool {
	return strings.Contains(clause, "exceed limits") || strings.Contains(clause, "limits have been exhausted")
}

// IsAboutSize reports whether a clause says that no instance type is large enough. Those that would exceed the limits do not count.
func IsAboutSize(clause string) bool {
	return slices.ContainsFunc([]string{"has enough resources", "had the required resources", "type had enough resources", "type satisfied resources"}, func(phrase string) bool {
		return strings.Contains(clause, phrase)
	})
}

// IsAboutInstanceTypes reports whether a clause says that none will do, be that for its size, its labels or its availability.
func IsAboutInstanceTypes(clause string) bool { return strings.Contains(clause, "no instance type") }

// UnmetTopologyKey returns that of a spread or a pod affinity which some clause says cannot be met, or "".
func UnmetTopologyKey(clauses []string) string {
	for _, clause := range clauses {
		if _, rest, hasKey := strings.Cut(clause, ", key="); hasKey && strings.Contains(clause, "unsatisfiable topology constraint") {
			key, _, _ := strings.Cut(rest, " ")
			return key
		}
	}
	return ""
}

// WithoutRequirements takes out of a clause the list of all that the pool and the pod ask for, which is most of its length.
func WithoutRequirements(clause string) string {
	return longRequirements().ReplaceAllString(clause, "$1")
}

// FirstSeen returns when an Event first happened. Which of its times are set depends on the API that it was written through.
func FirstSeen(e *v1.Event) time.Time {
	return cmp.Or(e.FirstTimestamp.Time, e.EventTime.Time, e.LastTimestamp.Time, e.CreationTimestamp.Time)
}

// LastSeen is like [FirstSeen], for the last time.
func LastSeen(e *v1.Event) time.Time {
	return cmp.Or(cmp.Or(e.Series, &v1.EventSeries{}).LastObservedTime.Time, e.LastTimestamp.Time, FirstSeen(e))
}
