package nodeset

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

const (
	// BootTime is how long a new node is given to become ready. It is Cluster Autoscaler's default.
	BootTime = 15 * time.Minute
	// AgentTime is how long its agents are given after that, to lift their taints and advertise devices.
	AgentTime = 5 * time.Minute
)

// IsStarting reports whether a node is out of use, and only in ways that every new node is.
func IsStarting(node *v1.Node) bool {
	isStartup := func(t v1.Taint) bool {
		return t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeNetworkUnavailable || taints.MeaningOf(t) == taints.Starting
	}
	isOther := func(t v1.Taint) bool { return taints.IsPassing(t) && !isStartup(t) }
	return !node.Spec.Unschedulable && slices.ContainsFunc(node.Spec.Taints, isStartup) && !slices.ContainsFunc(node.Spec.Taints, isOther)
}

// MayBeBooting reports whether a node is starting, and has not had its time for that yet.
func MayBeBooting(node *v1.Node, hasPassed func(period time.Duration, start time.Time) bool) bool {
	readySince, isReady := UsableSince(node)
	return IsStarting(node) && !hasPassed(BootTime, node.CreationTimestamp.Time) && (!isReady || !hasPassed(AgentTime, readySince))
}

// JoinedLater reports whether a node is not among the first of a cluster, which may well be waiting for someone to act.
func JoinedLater(node *v1.Node, all []*v1.Node) bool {
	return slices.ContainsFunc(all, func(other *v1.Node) bool { return node.CreationTimestamp.Sub(other.CreationTimestamp.Time) > BootTime })
}
