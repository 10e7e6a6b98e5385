package demand_test

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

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

// A node comes up without the label that its group's template has. Another would be no better.
func ExampleFilter_Bought() {
	filter, err := demand.NewFilter(demand.FilterOptions{GroupOf: func(*v1.Node) string { return "fast" }})
	if err != nil {
		panic(err)
	}
	pending := replicas("db", 1, "1", pt.Selects("disk", "ssd"))
	filter.Bought("fast", pending)

	cluster := fit.New(fit.Options{})
	cluster.Set(pt.Node("fast-1", "4", time.Now()))
	cluster.MarkComplete(fit.Kinds()...)
	fmt.Println(filter.Apply(cluster, pending).Dropped[0].Reason)
	// Output: Held
}
