// Package demand says which pending pods need new nodes, and how many of which kind.
//
// A [Filter] keeps the pods that are worth buying nodes for. [NewPlan] packs pods into
// the room that exists, and then into new nodes. Both work on a [fit.Cluster], which
// they do not change, and count a pod as placed only where it [fit.Fits].
// docs/plan.md says how they choose, and what they cannot see.
//
// The package does no I/O. Its results quote text from the cluster, which the
// caller must escape for wherever it shows them.
package demand

// How pods are packed:
//
//   - Pods that are alike form a class (class.go), so that what rules out one rules out the rest.
//   - The packer (packer.go) has a clone of the model, and a bin for each node. Arithmetic on
//     the bins only proposes a place. The model decides, for every pod.
//   - Pods whose place depends on other pods or on volumes go first, each to the first node
//     that takes it. Then one node after another is filled with the plain pods (fill.go).
//   - That is done for the room that exists (room.go), and then for new nodes (growth.go),
//     each of the kind that suits the pods which are left (offer.go).
//   - The scheduler packs less tightly, so a rehearsal of its way adds spare nodes (spare.go).
