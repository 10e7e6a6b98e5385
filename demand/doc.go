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
