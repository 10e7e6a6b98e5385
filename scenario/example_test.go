package scenario_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// exampleCluster has three nodes. A real program has lister.FetchCluster read one, with fit.Options.KeepSpecs and scenario.Kinds.
func exampleCluster() *fit.Cluster {
	return model(slices.Concat(
		nodes("4", "4", "4"),
		deployment("web", on("aab")), also(budget("web", "maxUnavailable", "1"), autoscaler(20)),
		deployment("api", on("c")), also(budget("api", "minAvailable", "1")),
	)...)
}

// An autoscaler asks which nodes it could remove.
func ExampleSimulator_Play() {
	cluster := exampleCluster()
	simulator := scenario.New(cluster, scenario.Options{NoAdvice: true})
	for _, node := range cluster.Nodes() {
		outcome, err := simulator.Play(context.Background(), scenario.Scenario{Drain: []string{node.Name}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(node.Name, "is", outcome.Verdict, "to remove")
		for _, blocked := range outcome.Blocked {
			fmt.Println(" ", blocked.Reason)
		}
	}
	// Output:
	// a is safe to remove
	// b is safe to remove
	// c is unsafe to remove
	//   the PodDisruptionBudget api wants 1 pod ready, of 1, so it allows no eviction
}

func ExampleSimulator_Check() {
	report, err := scenario.New(exampleCluster(), scenario.Options{}).Check(context.Background(), scenario.CheckOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, item := range report.Items {
		fmt.Printf("%s fails %s: %s\n", item.Workload, item.Check, item.Fixes[0].Text)
	}
	for _, room := range report.Room {
		fmt.Printf("%s has room for %d more\n", room.Workload, room.More)
	}
	// Output:
	// Deployment/web fails Autoscale: Add 3 nodes like a (zone zone-a).
	// Deployment/api fails Drain: Scale Deployment/api up to 2, so that its budget can spare a pod.
	// Deployment/api has room for 8 more
	// Deployment/web has room for 8 more
}
