package answers

import (
	"slices"
	"time"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
)

// IsStuck is false for a group that is gated or queued, that is on its way to a node, or that the scheduler has had no time for.
func IsStuck(g *explain.Group) bool {
	isPassing := g.State == conditions.Gated || g.RootCause.Code == explain.Queued || g.RootCause.Code == explain.Nomination ||
		(g.RootCause.Code == explain.SchedulerSilent && g.Fixes[0].Actions[0] == explain.Wait)
	return !isPassing
}

// IsRefused reports whether the API server refuses to create a group's pods.
func IsRefused(g *explain.Group) bool { return g.State == explain.NotCreated && IsStuck(g) }

// Refused counts the pods that the API server refuses to create, and says when that began for the first. a may be nil.
func (a *Answers) Refused() (pods int, since time.Time) {
	if a == nil {
		return 0, since
	}
	for i := range a.Groups {
		if g := &a.Groups[i]; IsRefused(g) {
			if pods == 0 || g.Since.Before(since) {
				since = g.Since
			}
			pods += g.Missing
		}
	}
	return pods, since
}

// SeesRefusals reports whether every workload whose pods are refused has a group. Only
// the workloads and their Events show those, so it takes a mirror that follows them. a may be nil.
func (a *Answers) SeesRefusals() bool {
	showsRefusals := func(kind string) bool {
		return kind == string(catalog.Events) || (kind != string(catalog.Pods) && slices.Contains(catalog.WorkloadKinds(), catalog.Kind(kind)))
	}
	return a != nil && hasLoaded(a.Model) && !slices.ContainsFunc(a.Model.Unread, showsRefusals)
}

// hasLoaded reports whether there is a mirror, and each of its first lists has ended or failed.
func hasLoaded(status mirror.Status) bool {
	return status.Phase != "" && status.Phase != mirror.Loading
}
