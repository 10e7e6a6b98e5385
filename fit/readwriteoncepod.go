package fit

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// checkReadWriteOncePod keeps the pod off every node while a bound pod uses such a claim of its.
func checkReadWriteOncePod(q *query) filter {
	for _, u := range q.uses {
		if u.Claim == nil || u.Ephemeral || !slices.Contains(u.Claim.Spec.AccessModes, v1.ReadWriteOncePod) {
			continue
		}
		var user *resident
		for _, h := range q.hosts {
			for _, r := range h.holders {
				if h.node != nil && r.name.Namespace == q.pod.Namespace && slices.Contains(r.holds.claims, u.Ref) {
					user = firstByName(user, r)
				}
			}
		}
		if user != nil {
			q.everywhere.block(taken, func() Blocker {
				b := user.blocker(VolumeLimit, fmt.Sprintf("another pod uses the ReadWriteOncePod claim %q", u.Name))
				b.Subject.Claim = u.Name
				return b
			})
		}
	}
	return nil
}
