package main

import (
	"context"
	"fmt"
	goruntime "runtime"
	"runtime/debug"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/test/plugins"
)

// plan compares a plan with placing the same pods one by one through the scheduler's
// plugins, both in this process. Neither is charged for taking the cluster in.
func (b *bench) plan(ctx context.Context) {
	defer debug.FreeOSMemory()
	const few, usual, many = 1_000, 10_000, 100_000
	fleet, s := b.fleetObjects(), samples{}
	for _, total := range []int{few, usual, many} {
		objects, pods := slices.Clone(fleet), make([]*v1.Pod, total)
		for i := range pods {
			pods[i] = b.pending.object(i).(*v1.Pod)
			pods[i].ManagedFields = nil
			objects = append(objects, mixed(pods[i], i%workloads)...)
		}
		model := clustergen.Model(objects...)
		var plan *demand.Plan
		for range b.runs {
			// A single short plan would end before the garbage collector had charged for it.
			repeats := min(many/total, 10)
			s.add(fmt.Sprint(total), cpuSecondsOf(func() {
				for range repeats {
					plan = demand.NewPlan(model, pods, demand.PlanOptions{})
				}
			})/float64(repeats))
		}
		if total == usual {
			s.add("placed", float64(total-len(plan.Unplaced)))
			nodes := 0
			for _, add := range plan.Add {
				nodes += add.Count - add.Spare
			}
			s.add("nodes", float64(nodes))
			placeOneByOne(ctx, s, objects, pods, demand.Kinds(model))
		}
	}
	ours := func(total int) float64 { return s.median(fmt.Sprint(total)) }
	printRow("a plan: CPU for 10,000 pods of 500 mixed workloads on 5,000 nodes", ours(usual), "the plugins, pod by pod, in one run", s.median("plugins"), seconds, atMost(1.0/20))
	printRow("the same: pods placed", s.median("placed"), "the plugins", s.median("their placed"), whole, target{})
	printRow("the same: nodes added, less the spare ones", s.median("nodes"), "the plugins", s.median("their nodes"), whole, target{})
	printRow("the same: CPU", ours(usual), "ours for 1,000 pods", ours(few), seconds, atMost(12))
	printRow("a plan: CPU for 100,000 pods", ours(many), "ours for 10,000", ours(usual), seconds, atMost(12))
}

// placeOneByOne gives each pod the first node that passes the filters, or else a new
// node of the first kind that does.
func placeOneByOne(ctx context.Context, s samples, objects []runtime.Object, pods []*v1.Pod, kinds []fit.NodeKind) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	scheduler := must(plugins.New(ctx, objects))
	var placed, added float64
	s.add("plugins", cpuSecondsOf(func() {
		for _, pod := range pods {
			if must(scheduler.Place(ctx, pod)) {
				placed++
			} else if slices.ContainsFunc(kinds, func(kind fit.NodeKind) bool {
				node := kind.NewNode(fmt.Sprint("added-", added))
				return needs.Of(pod).Fits(node) && must(scheduler.PlaceOnNew(ctx, pod, node))
			}) {
				placed, added = placed+1, added+1
			}
		}
	}))
	s.add("their placed", placed)
	s.add("their nodes", added)
}

func cpuSecondsOf(work func()) float64 {
	goruntime.GC()
	before := ownCPUSeconds()
	work()
	return ownCPUSeconds() - before
}
