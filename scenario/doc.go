// Package scenario says what would get stuck, before it does: if nodes were drained or
// lost, or if workloads were scaled or restarted. docs/planned-work.md says what is simulated.
//
// [New] takes a model of a cluster. [Simulator.Play] answers one question about it, as an
// autoscaler does before it removes a node. [Simulator.Check] asks the standing ones for each workload.
//
// The package does no I/O. Its results can quote text from the cluster, which
// the caller must escape for wherever it shows them.
package scenario

// A guide to the source.
//
// The package internal/sim runs a scenario once, in one of the ways that it might go. This package runs it
// in several (rehearsal.go), and so tells what is sure from what depends on chance. Play (play.go) and Check
// (check.go) then have the findings put into words, each with its fixes: a workload that lacks pods
// (shortage.go), an eviction that is refused (blocked.go), and the nodes to add first (nodes.go).
