package catalog

import (
	"slices"
	"strings"
)

// WorkloadKinds returns pods, and the kinds that make them.
func WorkloadKinds() []Kind {
	return []Kind{Pods, Deployments, StatefulSets, DaemonSets, ReplicaSets, Jobs, CronJobs}
}

// WorkloadKindCalled takes one of [WorkloadKinds] as kubectl does: short or long, singular or plural, with or
// without its group. It returns the kind's name in a manifest, or "".
func WorkloadKindCalled(name string) string {
	resource, group, _ := strings.Cut(strings.ToLower(name), ".")
	for _, kind := range WorkloadKinds() {
		entry := kind.Entry()
		isCalled := resource != "" && slices.Contains([]string{entry.ShortName, string(kind), strings.ToLower(entry.Name())}, resource)
		if isCalled && (group == "" || strings.TrimPrefix(group, "v1.") == entry.GroupVersionKind.Group) {
			return entry.Name()
		}
	}
	return ""
}
