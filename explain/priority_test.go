package explain_test

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestWhyAPodDoesNotPreempt(t *testing.T) {
	const mayPreempt = v1.PreemptLowerPriority
	endingSince := func(deadline time.Time) pt.Option {
		return func(p *v1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: deadline} }
	}
	nominated := func(p *v1.Pod) { p.Status.NominatedNodeName = "a" }
	onA := func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{
			{MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{"a"}}}},
		}}}}
	}
	trainer := filler("a", "4", pt.Priority(100, mayPreempt), pt.Owner("StatefulSet", "trainer"), pt.In("ml"))
	preempted := func(victim string) *v1.Event {
		return &v1.Event{
			ObjectMeta: meta(victim + ".1"), Reason: "Preempted", Message: "Preempted by pod " + string(trainer.UID) + " on node a", LastTimestamp: metav1.NewTime(noon),
			InvolvedObject: v1.ObjectReference{Kind: "Pod", Namespace: "default", Name: victim}, Related: &v1.ObjectReference{Kind: "Pod", Namespace: "ml", Name: trainer.Name},
		}
	}
	trainer.UID = "85f7e236"
	unnamed := preempted("web-5d4f-abcde")
	unnamed.Related = nil
	const addANode = "InsufficientResource(cpu) yes [AddNode] verified"
	play(t, map[string]scene{
		"never": {
			objects(node("a"), filler("a", "4"), stuck("p", pt.CPU("1"), pt.Priority(100, v1.PreemptNever)), pt.PriorityClass(100, mayPreempt)),
			addANode, sayings("patient-100 has preemptionPolicy: Never", "the place of the pod on-a"),
		},
		"never, before a pod that only holds room": {
			objects(node("a"), filler("a", "4", pt.Priority(-15, mayPreempt)), stuck("p", pt.CPU("1"), pt.Priority(100, v1.PreemptNever)), pt.PriorityClass(100, mayPreempt)),
			addANode, sayings("Set priorityClassName: priority-100"),
		},
		"never, where it would not help": {
			objects(node("a"), filler("a", "4", pt.Priority(200, mayPreempt)), stuck("p", pt.CPU("1"), pt.Priority(100, v1.PreemptNever))), addANode, sayings("!preempt"),
		},
		"equal priority": {
			objects(node("a"), filler("a", "4", pt.Priority(100, mayPreempt)), stuck("p", pt.CPU("1"), pt.Priority(100, mayPreempt))), addANode, sayings("has the same, 100"),
		},
		"no priority": {objects(node("a"), filler("a", "4"), stuck("p", pt.CPU("1"))), addANode, sayings("!preempt")},
		"a victim that does not end": {
			objects(node("a"), filler("a", "4", endingSince(noon)), stuck("p", pt.CPU("1"), pt.Priority(100, mayPreempt), nominated)),
			"Nomination(a) yes [FreeNode]", sayings("on-a should have ended at 12:00:00 UTC"),
		},
		"a victim in its grace period": {
			objects(node("a"), filler("a", "4", endingSince(noon.Add(time.Hour))), stuck("p", pt.CPU("1"), pt.Priority(100, mayPreempt), nominated)),
			"Nomination(a) no [Wait] verified", nil,
		},
		"a DaemonSet that is crowded out": {
			objects(node("a"), filler("a", "4"), stuck("agent-1", pt.CPU("1"), pt.Owner("DaemonSet", "agent"), onA), pt.PriorityClass(100, mayPreempt)),
			"InsufficientResource(cpu) no [ChangePriority FreeNode]", sayings("the lasting fix", "set priorityClassName: priority-100"),
		},
		"preempted": {
			objects(node("a"), trainer, stuck("web-5d4f-x7k2p", pt.CPU("1"), replicaOf("web", "5d4f")), preempted("web-5d4f-abcde")),
			addANode, sayings("lost 1 pod to preemption", "StatefulSet/trainer in ml, of the priority 100"),
		},
		"by an Event with only the UID": {
			objects(node("a"), trainer, stuck("web-5d4f-x7k2p", pt.CPU("1"), replicaOf("web", "5d4f")), unnamed), addANode, sayings("by StatefulSet/trainer in ml"),
		},
		"another workload was": {
			objects(node("a"), trainer, stuck("web-5d4f-x7k2p", pt.CPU("1"), replicaOf("web", "5d4f")), preempted("web-5d4f-canary-abcde")), addANode, sayings("!preemption"),
		},
	})
}
