// Package explain says why pods are not scheduled, and what would place them.
//
// [Parse] reads a scheduler's message. [GroupsIn] groups pods by workload, finds each
// group's root cause in a model of the cluster, and tries fixes out in that model.
// docs/causes.md lists what it finds.
//
// The package does no I/O. Its results can quote text from the cluster, which
// the caller must escape for wherever it shows them.
package explain

// How a group is explained:
//
//   - A survey (survey.go) is what all groups share: the model, and what is worked out from it once.
//   - A diagnosis (diagnosis.go) is of one group's oldest pod. It turns to noverdict.go for a pod
//     that the scheduler has not refused, to message.go where the model does not show the
//     refusal, and otherwise to the search.
//   - The search (search.go) first corrects the pod's slips, since they decide which nodes it was
//     meant for. It then picks sites: the closest of those nodes, a repaired one, a new one.
//     On each it applies a remedy to one blocker after another, until the pod fits.
//   - A trial (trial.go) is one such series of steps, with the pod and the model as they leave them.
//     Each step has a cost (fix.go), which is how far it strays from what the author wanted.
//   - A rule (rule.go) has the words and the remedies for one code of blocker, in a file of its own.
