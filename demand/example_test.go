package demand_test

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func Example() {
	cluster := fit.New(fit.Options{}) // lister.FollowCluster keeps one current.
	cluster.Set(pt.Node("worker-1", "4", longAgo))
	cluster.MarkComplete(fit.Kinds()...)
	pending := append(replicas("web", 5, "2"), replicas("db", 1, "1", pt.Claims("data"))...)

	filter, err := demand.NewFilter(demand.FilterOptions{})
	if err != nil {
		panic(err)
	}
	selection := filter.Apply(cluster, pending)
	for _, dropped := range selection.Dropped {
		fmt.Println(dropped.Pod.Name, dropped.Reason)
	}
	for _, add := range demand.NewPlan(selection.Cluster, selection.Kept, demand.PlanOptions{}).Add {
		fmt.Println("add", add.Count, "like", add.Kind.Nodes[0].Name, "for", len(add.Pods), "pods")
	}
	// Output:
	// web-0 FitsNow
	// web-1 FitsNow
	// db-0 NoNodeHelps
	// add 2 like worker-1 for 3 pods
}

// Twice, a node comes up without the label that its group's template has. A third would be no better.
func ExampleFilter_Bought() {
	clock := clocktesting.NewFakeClock(time.Now())
	filter, err := demand.NewFilter(demand.FilterOptions{GroupOf: func(*v1.Node) string { return "fast" }, Clock: clock})
	if err != nil {
		panic(err)
	}
	cluster := fit.New(fit.Options{})
	cluster.MarkComplete(fit.Kinds()...)
	pending := replicas("db", 1, "1", pt.Selects("disk", "ssd"))

	for _, node := range []string{"fast-1", "fast-2"} {
		filter.Bought("fast", pending)
		clock.Step(time.Minute)
		cluster.Set(pt.Node(node, "4", clock.Now()))
		clock.Step(time.Second)
		fmt.Println("after", node, "it keeps", len(filter.Apply(cluster, pending).Kept))
	}
	// Output:
	// after fast-1 it keeps 1
	// after fast-2 it keeps 0
}
