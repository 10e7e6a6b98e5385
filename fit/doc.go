// Package fit says whether a pod fits each node of a cluster, and if not, why.
//
// A [Cluster] is a model that takes objects one at a time, so a list, a dump or
// informers can feed it. [Cluster.Check] applies the rules of kube-scheduler's
// default filters. Unlike the scheduler it does not stop at a node's first
// blocker, and where it lacks a fact it answers [Unknown]. It scores no nodes.
// A pod is [Blocked] even if it could preempt, which [Cluster.Preemption] says. docs/fit.md lists what is checked and what is not.
//
// The package does no I/O. Its results quote text from the cluster, which the
// caller must escape for wherever it shows them.
package fit

// How the package works:
//
//   - A model (model.go) is the state. It has a host for each node, which adds up the
//     pods there, and groups of pods by their labels and by their anti-affinity. All
//     other objects are in its store (objects.go).
//   - A model is shared, never copied whole. Each part records the epoch that made
//     it, and is changed in place only in that epoch. Check and Clone end the
//     epoch, so what they hold stays as it is, and needs no lock. FirstFit holds the lock instead.
//   - A query (query.go) is one pod against one model. Each rule has a file of its own.
//     It does once what concerns the whole cluster, and returns a filter for hosts.
//   - Rules about other pods read a tally (tally.go), which FirstFit keeps current from one pod to the next.
//   - A filter runs on every host to find its distance, and again on the few whose
//     blockers the caller wants. So only those blockers are ever put into words.
