// Package explain says why pods are not scheduled, and what would get their workloads running.
//
// [Parse] reads a scheduler's message. [GroupsIn] groups pods by workload, finds each
// group's root cause in a model of the cluster, and simulates fixes in that model.
// docs/causes.md lists what it finds.
//
// The package does no I/O. Its results can quote text from the cluster, which
// the caller must escape for wherever it shows them.
package explain

// A guide to the source.
//
// GroupsIn (group.go) takes a view of the cluster at one moment (clusterview.go), and divides the pods
// into groups (divide.go). It explains each group by its oldest pod, in explain.go, which
// is the place to start reading. Three values are passed around, so a function's
// parameters show what it can do:
//
//   - podFacts (podfacts.go) answers questions about the pod and the cluster.
//   - A report (report.go) gathers why the pod is stuck, and whether a new node would help.
//   - A fixList (fixlist.go) gathers proposals for what would place it. Each step of one has
//     a cost (step.go), which is how far it strays from what the pod's author wanted.
//
// The pod then takes one of three paths:
//
//   - The scheduler has not refused it, as when it is gated or nominated, or waits for a
//     volume or a device: noverdict.go, kueue.go, provisioning.go and resourceclaims.go.
//   - The scheduler has refused it, but the model does not, or cannot tell: outdated.go,
//     and then message.go, which goes by the scheduler's message (parse.go).
//   - Both refuse it: search.go.
//
// On the last two, an autoscalerReader (autoscaler.go) adds what the autoscaler is doing. It takes the outlook of the
// package fleet (outlook.go), and adds what only Events show (nodepools.go, karpenter.go, clusterautoscaler.go).
// preempted.go says who took its workload's pods. After the search, priority.go says why it did not preempt.
//
// The search first corrects typos in the pod, since they decide which nodes are eligible:
// the ones that suit the pod best, whether or not they are healthy and have room. It then
// picks a few candidate nodes: the closest eligible ones, unavailable ones as they would be
// if repaired (nodeproblems.go), and new ones (newnode.go). On each it remedies one blocker
// after another, until the pod passes the model's filters. A trial (trial.go) is one such
// series of steps, with the pod and the model as they leave them.
//
// A proposal (proposal.go) places one pod. The completer (complete.go) makes it a fix for the
// pod's whole workload, its target (target.go): it has the package sim play the proposal, and
// extends that while pods are left stuck (extend.go). A recipe (recipe.go) is both the simulator's
// input and the reader's commands. It carries a change to the pod over to the template (carry.go),
// or to the policy that the value came from (origin.go). Workloads whose pods the API server
// refuses have no pod to search with, and get their proposal from refusal.go.
//
// A rule (rule.go) has the words and the remedies for one code of blocker, as plain functions
// in a file of their own, such as ports.go. It learns which term, port or claim is at fault
// from the blocker's Subject. To add one, write that file, and give the code a case in
// ruleFor and in isBuiltIn.
