package explain_test

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func ExampleParse() {
	for _, cause := range explain.Parse("0/201 nodes are available: 200 node(s) had untolerated taint(s), 1 Insufficient cpu.") {
		fmt.Println(cause, cause.Nodes)
	}
	// Output:
	// InsufficientResource(cpu) 1
	// UntoleratedTaint 200
}

func ExampleGroups() {
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "train"},
		Spec:       v1.PodSpec{NodeSelector: map[string]string{"gpu": "yes"}},
		Status: v1.PodStatus{Conditions: []v1.PodCondition{{
			Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable,
			Message: "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.",
		}}},
	}
	for _, g := range explain.Groups([]*v1.Pod{pod}, []*v1.Node{{}}) {
		fmt.Println(g.Workload, g.Causes[0], g.Findings)
	}
	// Output: Pod/train NodeAffinity [no node has the label gpu=yes]
}

func ExampleGroupsIn() {
	cluster := fit.New(fit.Options{})
	cluster.Set(pt.Node("spot-1", "4", time.Time{}, pt.NodeLabel("pool", "spot"), pt.Taint("spot", "true")))
	cluster.MarkComplete(fit.Kinds()...)

	pod := pt.Pod("report", pt.Selects("pool", "spot"), pt.Verdict(time.Now()))
	for _, g := range explain.GroupsIn(cluster, []*v1.Pod{pod}, explain.Options{}) {
		fmt.Println(g.RootCause, g.NewNodeHelps)
		fmt.Println(g.Fixes[0].Text, g.Fixes[0].Verified)
	}
	// Output:
	// UntoleratedTaint(spot) no
	// Add the toleration {key: spot, value: "true", effect: NoSchedule}. true
}
