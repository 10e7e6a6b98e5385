package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
)

// Kueue holds a Job by keeping it suspended, so that it has no pods. It holds other pods by a scheduling gate.
// Either way a Workload says why. No fix lifts the hold, since that would get around the queue's quota.

func isKueueGate(gate v1.PodSchedulingGate) bool {
	return strings.HasPrefix(gate.Name, custom.KueueGroup+"/")
}

// heldByOwner returns the Workloads that wait to be admitted, under each of their owners.
func heldByOwner(objects *store.Store) map[objectKey]*custom.Workload {
	held := map[objectKey]*custom.Workload{}
	for _, w := range store.Sorted[*custom.Workload](objects) {
		for _, owner := range w.OwnerReferences {
			if w.IsHeld() {
				held[objectKey{owner.Kind, w.Namespace, owner.Name}] = w
			}
		}
	}
	return held
}

// queuedWorkloadOf returns the Workload that holds a pod, or nil.
func (r *relatedIndex) queuedWorkloadOf(pod *v1.Pod) *custom.Workload {
	if w, exists := store.Get[*custom.Workload](r.objects(), pod.Namespace, pod.Labels[custom.PodGroupLabel]); exists && w.IsHeld() {
		return w
	}
	owner := WorkloadOf(pod)
	return cmp.Or(r.held[objectKey{podKind, pod.Namespace, pod.Name}], r.held[objectKey{owner.Kind, pod.Namespace, owner.Name}])
}

// explainKueueGate returns false for a pod that has no gate of Kueue's.
func explainKueueGate(facts *podFacts, rep *report, fixes *fixList) bool {
	i := slices.IndexFunc(facts.pod.Spec.SchedulingGates, isKueueGate)
	if i < 0 {
		return false
	}
	gate := facts.pod.Spec.SchedulingGates[i].Name
	if w := facts.view.related.queuedWorkloadOf(facts.pod); w != nil {
		why, remedies := readHold(facts.view, w)
		rep.found(SchedulingGate, gate, why)
		for _, remedy := range remedies {
			fixes.add(newProposal(remedy))
		}
		return true
	}
	text := "Kueue holds it by the scheduling gate " + gate
	if queue := facts.pod.Labels[custom.QueueLabel]; queue != "" {
		text += ", for the LocalQueue " + queue
	}
	rep.found(SchedulingGate, gate, text+", and no Workload was found that says why")
	fixes.advise(FixQueue, costUnblock, "read the conditions of its Workload, or if it has none, check that Kueue is running; do not lift the gate by hand")
	return true
}

// queuedGroups returns one for each workload that Kueue holds, and that therefore has no pods.
func queuedGroups(view *clusterView) (groups []Group) {
	if len(view.related.held) == 0 {
		return nil
	}
	hasPods := sets.New[*custom.Workload]()
	for _, pod := range view.waiting {
		hasPods.Insert(view.related.queuedWorkloadOf(pod))
	}
	for _, w := range store.Sorted[*custom.Workload](view.related.objects()) {
		isOfPods := slices.ContainsFunc(w.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == podKind })
		if w.IsHeld() && len(w.OwnerReferences) > 0 && !isOfPods && !hasPods.Has(w) {
			groups = append(groups, queuedGroup(view, w))
		}
	}
	return groups
}

func queuedGroup(view *clusterView, w *custom.Workload) Group {
	why, remedies := readHold(view, w)
	owner := cmp.Or(metav1.GetControllerOfNoCopy(w), &w.OwnerReferences[0])
	g := Group{
		Namespace: w.Namespace, Workload: Workload{owner.Kind, owner.Name}, State: NotCreated, Since: w.CreationTimestamp.Time,
		Message: w.Status.Conditions.Get(custom.QuotaReserved).Message, Requests: v1.ResourceList{}, NewNodeHelps: No,
		RootCause: RootCause{Code: Queued, Detail: w.Spec.QueueName, Text: why}, Findings: []string{why},
		Template: &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace}},
		Fit:      &Fit{State: fit.Unknown, Unchecked: []string{"everything, as the pods do not exist"}, Nodes: []fit.NodeResult{}},
	}
	for _, set := range slices.Backward(w.Spec.PodSets) {
		g.Missing += int(set.Count)
		g.Template.Labels, g.Template.Spec.SchedulerName = set.Template.Metadata.Labels, set.Template.Spec.SchedulerName
	}
	// An admission check may be waiting for nodes, and so may a flavor that has a topology.
	if w.Status.Conditions.Get(custom.QuotaReserved).IsTrue() || strings.Contains(g.Message, "topology") {
		g.NewNodeHelps = Unknown
	}
	c := &completer{target: &target{view: view, named: g.Workload}}
	for _, remedy := range remedies {
		g.Fixes = append(g.Fixes, c.resultOf(attempt{proposal: newProposal(remedy)}).Fix)
	}
	g.NextStep = g.Fixes[0].Text
	return g
}

var theUncoveredPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`resource (\S+) unavailable in ClusterQueue`) })

// readHold says why a Workload is not admitted, and returns at least one remedy, the best first.
func readHold(view *clusterView, w *custom.Workload) (why string, remedies []step) {
	why = fmt.Sprintf("Kueue holds it in the LocalQueue %s", w.Spec.QueueName)
	if w.Spec.QueueName == "" {
		return "Kueue holds it, and it names no queue", []step{newStep(FixQueue, costUnblock, "give it the label "+custom.QueueLabel)}
	}
	reserved, evicted := w.Status.Conditions.Get(custom.QuotaReserved), w.Status.Conditions.Get(custom.Evicted)
	waiting := slices.IndexFunc(w.Status.AdmissionChecks, func(check custom.AdmissionCheck) bool { return check.State != "Ready" })
	switch {
	case !ptr.Deref(w.Spec.Active, true):
		why += ", where its Workload has been deactivated"
		if evicted.IsTrue() {
			why += ": " + units.Quote(evicted.Message)
		}
		return why, []step{newStep(FixQueue, costUnblock, "set spec.active to true in the Workload "+w.Name+", if it should run again")}
	case reserved.IsTrue() && waiting >= 0:
		check := w.Status.AdmissionChecks[waiting]
		why += fmt.Sprintf(": it has quota in the ClusterQueue %s, and its admission check %s is %s", w.Status.Admission.ClusterQueue, check.Name, check.State)
		if check.Message != "" {
			why += ": " + units.Quote(check.Message)
		}
		return why, []step{newStep(Wait, costWait, "wait for the admission check "+check.Name+", and if this lasts, look at its controller")}
	case reserved.IsFalse() && reserved.Message != "":
		why += ": " + units.Quote(reserved.Message)
		if evicted.IsTrue() && evicted.Message != reserved.Message {
			why += "; it was evicted: " + units.Quote(evicted.Message)
		}
		return why, quotaRemedies(w, reserved.Message)
	case view.clock.hasPassed(fleet.AnswerTime, w.CreationTimestamp.Time):
		return why + ", and has not said why", []step{newStep(Wait, costWait, "wait for the workloads ahead of it, and if there are none, check that Kueue is running")}
	default:
		return why + ", and has yet to judge it", []step{newStep(Wait, costWait, "wait for Kueue")}
	}
}

// quotaRemedies takes the message of a Workload's condition QuotaReserved.
func quotaRemedies(w *custom.Workload, message string) []step {
	queue := "the ClusterQueue of the LocalQueue " + w.Spec.QueueName
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
	fix := func(text string) []step { return []step{newStep(FixQueue, costUnblock, text)} }
	switch uncovered := theUncoveredPattern().FindStringSubmatch(message); {
	case uncovered != nil:
		return fix(fmt.Sprintf("add %s to the coveredResources and the quotas of %s, or stop asking for it", uncovered[1], queue))
	case says("insufficient unused quota", "Pending the preemption", "Preempted to"):
		return []step{newStep(Wait, costWait, "wait for other workloads to give back their quota"), newStep(RaiseQuota, costUnblock, "raise the quota of "+queue)}
	case says("insufficient quota"):
		return []step{newStep(RaiseQuota, costUnblock, "raise the quota of "+queue+", or ask for less, since it would not fit even alone")}
	case strings.HasPrefix(message, "LocalQueue ") && says("doesn't exist", "missing"):
		return fix(fmt.Sprintf("create the LocalQueue %s in %s, or correct the label %s", w.Spec.QueueName, w.Namespace, custom.QueueLabel))
	case strings.HasPrefix(message, "ClusterQueue ") && says("doesn't exist", "missing", "not found"):
		return fix("create " + queue + ", or correct that LocalQueue")
	case says("is inactive", "is stopped"):
		return fix("see in that queue's condition Active why it admits nothing, such as a stopPolicy or a missing ResourceFlavor")
	case says("namespace doesn't match"):
		return fix("let the namespaceSelector of " + queue + " match " + w.Namespace + ", or use another queue")
	default:
		return fix("change the workload, or the flavors of " + queue + ", so that it can be admitted")
	}
}
