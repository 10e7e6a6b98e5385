package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// This file says why a pod that fits no node has not preempted, and offers the priority that would let it.

// preemptionAt returns what the pod would preempt if it had some priority, and might.
func (f *podFacts) preemptionAt(priority int32) (fit.Preemption, bool) {
	pod := *f.pod
	pod.Spec.Priority, pod.Spec.PreemptionPolicy = &priority, nil
	nodes := slices.DeleteFunc(pinnedNames(f.pod), func(name string) bool { return f.view.byName[name] == nil })
	if len(nodes) == 0 {
		nodes = nil
	}
	preemption, found := f.view.cluster.Preemption(&pod, nodes)
	return preemption, found && slices.ContainsFunc(preemption.Victims, func(o fit.Occupant) bool { return !o.Terminating && !f.isSibling(o) })
}

func explainPriority(facts *podFacts, rep *report, fixes *fixList) {
	priority := corev1helper.PodPriority(facts.pod)
	preemption, isAbleTo := facts.preemptionAt(priority)
	switch {
	case isAbleTo && ptr.Deref(facts.pod.Spec.PreemptionPolicy, "") == v1.PreemptNever:
		rep.note(fmt.Sprintf("it does not preempt, since its PriorityClass %s has preemptionPolicy: Never; otherwise it would take the place of %s, of the priority %d, on %s",
			facts.pod.Spec.PriorityClassName, facts.namesOf(preemption.Victims), preemption.Victims[0].Priority, preemption.Node))
		offerPreemptingClass(facts, fixes, preemption)
	case isAbleTo:
		rep.note(fmt.Sprintf("it could preempt %s on %s, which the scheduler should do at its next try", facts.namesOf(preemption.Victims), preemption.Node))
	case facts.group.Workload.Kind == daemonSet:
		offerDaemonPriority(facts, rep, fixes)
	case priority > 0 && priority < math.MaxInt32: // With the default, nobody expects it to preempt.
		if equals, isTie := facts.preemptionAt(priority + 1); isTie {
			rep.note(fmt.Sprintf("it does not preempt, since that takes a higher priority: %s on %s has the same, %d", facts.nameOf(equals.Victims[0]), equals.Node, priority))
		}
	}
}

// preemptingClasses returns the PriorityClasses whose pods may preempt, the lowest first.
func (view *clusterView) preemptingClasses() []*schedulingv1.PriorityClass {
	classes := slices.DeleteFunc(store.Sorted[*schedulingv1.PriorityClass](view.related.objects()), func(class *schedulingv1.PriorityClass) bool {
		return ptr.Deref(class.PreemptionPolicy, "") == v1.PreemptNever
	})
	slices.SortStableFunc(classes, func(a, b *schedulingv1.PriorityClass) int { return cmp.Compare(a.Value, b.Value) })
	return classes
}

// offerPreemptingClass keeps the pod's priority. A class's policy cannot be changed, so it takes another.
func offerPreemptingClass(facts *podFacts, fixes *fixList, preemption fit.Preemption) {
	priority, classes := corev1helper.PodPriority(facts.pod), facts.view.preemptingClasses()
	t := facts.newTrial()
	if i := slices.IndexFunc(classes, func(class *schedulingv1.PriorityClass) bool { return class.Value == priority }); i >= 0 {
		offerClass(facts, fixes, t, classes[i], costRelax, preemption)
		return
	}
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "preempting-" + strconv.Itoa(int(priority))}, Value: priority}
	if !facts.view.related.isMissing(objectKey{kind: "PriorityClass", name: class.Name}) {
		return
	}
	creation := newStep(ChangePriority, costCompletion, "create the PriorityClass "+class.Name+" with the same value")
	creation = creation.running(kubectl.Command("", "create", "priorityclass", class.Name, fmt.Sprint("--value=", priority)))
	creation.created = class
	offerClass(facts, fixes, t.taking(creation), class, costRelax, preemption)
}

// offerDaemonPriority takes the lowest class that is above all ordinary pods on the node, so that the next such pod does not crowd it out again.
func offerDaemonPriority(facts *podFacts, rep *report, fixes *fixList) {
	const nodeCritical = 2_000_001_000
	priority := corev1helper.PodPriority(facts.pod)
	highest, isCrowdedOut := facts.preemptionAt(nodeCritical)
	if !isCrowdedOut {
		return
	}
	rep.note(fmt.Sprintf("it does not preempt, since its priority of %d is not above that of the other pods on %s; the lasting fix for a DaemonSet that is crowded out is a higher PriorityClass",
		priority, highest.Node))
	ordinary := priority
	for _, o := range facts.view.cluster.PodsOn(highest.Node) {
		if !o.IsPerNode() && o.Priority < nodeCritical {
			ordinary = max(ordinary, o.Priority)
		}
	}
	for _, class := range facts.view.preemptingClasses() {
		// Of the two that every cluster has, this one is for what runs on every node.
		if class.Value <= ordinary || class.Name == "system-cluster-critical" {
			continue
		}
		if preemption, found := facts.preemptionAt(class.Value); found {
			offerClass(facts, fixes, facts.newTrial(), class, costRepair, preemption)
			return
		}
	}
}

func offerClass(facts *podFacts, fixes *fixList, t trial, class *schedulingv1.PriorityClass, c cost, preemption fit.Preemption) {
	t = t.on(facts.view.byName[preemption.Node]).editing(func(spec *v1.PodSpec) {
		spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = class.Name, &class.Value, class.PreemptionPolicy
	}).with(ChangePriority, c, "set priorityClassName: "+class.Name)
	eviction := step{action: FreeNode, means: byWaiting, preempts: true, text: "let it preempt " + facts.namesOf(preemption.Victims) + " on " + preemption.Node}
	t = t.removing(preemption.Victims...).taking(eviction)
	fixes.add(t.proposal(t.runFilters().State))
}
