package fit_test

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"

	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func Example() {
	cluster := fit.New(fit.Options{})
	cluster.Set(node("worker-1")) // It has 4 cpus.
	cluster.Set(pt.Pod("running", pt.On("worker-1"), pt.CPU("3")))
	cluster.MarkComplete(fit.Nodes, fit.Pods)

	pod := pt.Pod("waiting", pt.CPU("2500m"))
	closest := cluster.Check(pod).Closest(1)[0]
	fmt.Println(closest.Name, closest.State, closest.Blockers)

	trial := cluster.Clone()
	trial.Set(node("worker-2"))
	fmt.Println("with another node:", trial.Check(pod).State())
	// Output:
	// worker-1 blocked [needs 2500m cpu, 1 free (1500m short)]
	// with another node: fits
}

func ExampleRule() {
	licensed := fit.RuleFunc(func(pod *v1.Pod) fit.NodeCheck {
		if pod.Labels["product"] != "solver" {
			return nil
		}
		return func(node *v1.Node) (blockers []fit.Blocker, unchecked []string) {
			if node.Annotations["example.com/licence"] == "" {
				blockers = append(blockers, fit.Blocker{Code: "Licence", Detail: "the node has no licence"})
			}
			return blockers, nil
		}
	})
	cluster := fit.New(fit.Options{Rules: []fit.Rule{licensed}})
	cluster.Set(node("worker-1"))

	result, _ := cluster.Check(pt.Pod("solver", pt.Label("product", "solver"))).Node("worker-1")
	fmt.Println(result.State, result.Blockers)
	// Output: blocked [the node has no licence]
}

// A host's informers can keep a model current.
func ExampleCluster_Set() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	factory := informers.NewSharedInformerFactory(fake.NewClientset(node("worker-1")), 0)

	cluster := fit.New(fit.Options{})
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { cluster.Set(object.(runtime.Object)) },
		UpdateFunc: func(_, object any) { cluster.Set(object.(runtime.Object)) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if last, ok := object.(runtime.Object); ok {
				cluster.Delete(last)
			}
		},
	}
	for kind, informer := range map[fit.Kind]cache.SharedIndexInformer{
		fit.Nodes: factory.Core().V1().Nodes().Informer(),
		fit.Pods:  factory.Core().V1().Pods().Informer(),
	} {
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			panic(err)
		}
		factory.Start(ctx.Done())
		if cache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
			cluster.MarkComplete(kind)
		}
	}

	fmt.Println(cluster.Check(pt.Pod("stateless")).State())
	stateful := cluster.Check(pt.Pod("stateful", pt.Claims("data")))
	fmt.Println(stateful.State(), stateful.Unchecked())
	// Output:
	// fits
	// unknown [persistentvolumeclaims (not read)]
}
