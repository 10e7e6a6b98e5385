package conditions_test

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
)

func ExampleSlice() {
	now := time.Now()
	verdict := v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable}
	old, recent := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "old"}}, &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "recent"}}
	conditions.Set(old, verdict, now.Add(-time.Hour))
	conditions.Set(recent, verdict, now)

	fresh, stale := conditions.Slice([]*v1.Pod{old, recent}, now.Add(-5*time.Minute))
	fmt.Println("fresh:", fresh[0].Name, "stale:", stale[0].Name)
	// Output: fresh: recent stale: old
}

func ExampleStateOf() {
	pod := &v1.Pod{}
	fmt.Println(conditions.StateOf(pod))
	conditions.Set(pod, v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable}, time.Now())
	fmt.Println(conditions.StateOf(pod))
	// Output:
	// Unjudged
	// Unschedulable
}
