package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/plugins"
)

// firstRelease could tell only whether a node would hold a pod if it were empty.
const firstRelease = "3edf5b7"

// fleetObjects returns the large cluster, for the parts that run in this process.
func (b *bench) fleetObjects() []runtime.Object {
	objects := []runtime.Object{podtest.LateClass("late", csiDriver)}
	for i := range fleetSize {
		objects = append(objects, fleetNode(i), csiNode(i))
	}
	for i := range 150_000 {
		pod := b.running.object(i).(*v1.Pod)
		pod.ManagedFields = nil
		objects = append(objects, pod)
	}
	return objects
}

func (b *bench) allNodes(ctx context.Context) {
	defer debug.FreeOSMemory()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	objects := b.fleetObjects()
	pods := make([]*v1.Pod, workloads)
	for i := range pods {
		pods[i] = b.pending.object(i).(*v1.Pod)
		objects = append(objects, mixed(pods[i], i)...)
	}
	b.besideThePlugins(ctx, objects)("`fit`: CPU for one pod on 5,000 nodes, over 500 mixed workloads", pods)
}

// besideThePlugins returns a function that prints a row, which compares the model with the scheduler's
// plugins on some pods. Both run in this process, and neither is charged for taking the cluster in.
func (b *bench) besideThePlugins(ctx context.Context, objects []runtime.Object) func(work string, pods []*v1.Pod) {
	scheduler, model := must(plugins.New(ctx, objects)), clustergen.Model(objects...)
	return func(work string, pods []*v1.Pod) {
		s := samples{}
		measure := func(name string, feasible func(*v1.Pod) int) (counts []int) {
			s.add(name, cpuSecondsOf(func() {
				for _, pod := range pods {
					counts = append(counts, feasible(pod))
				}
			})/float64(len(pods)))
			return counts
		}
		for range b.runs {
			theirs := measure("plugins", func(pod *v1.Pod) int { return must(scheduler.Feasible(ctx, pod)) })
			ours := measure("ours", func(pod *v1.Pod) (count int) {
				result := model.Check(pod)
				result.Closest(3)
				for range result.Nodes(fit.Fits) {
					count++
				}
				return count
			})
			if !slices.Equal(ours, theirs) {
				check(fmt.Errorf("the model and the plugins differ in the nodes that fit:\n%v\n%v", ours, theirs))
			}
		}
		printRow(work, s.median("ours"), "kube-scheduler's PreFilter and Filter", s.median("plugins"), seconds, atMost(1.0/10))
	}
}

func ownCPUSeconds() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// wideDump explains a dump of as many workloads as nodes, as kubectl would write it.
func (b *bench) wideDump(ctx context.Context) {
	var items []runtime.Object
	for i := range fleetSize {
		n, pod := fleetNode(i), b.pending.object(i).(*v1.Pod)
		n.TypeMeta, pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
		pod.ManagedFields, pod.OwnerReferences[0].Name = nil, fmt.Sprintf("app-%d-6d5f8c7b94", i)
		mixed(pod, i)
		items = append(items, n, pod)
	}
	list := struct {
		metav1.TypeMeta
		Items []runtime.Object `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, items}
	dump := filepath.Join(b.Dir, "dump.json")
	check(os.WriteFile(dump, must(json.MarshalIndent(list, "", "    ")), 0o600))

	s, released := samples{}, must(controlplane.BuildRelease(ctx, firstRelease))
	for range b.runs {
		for _, program := range []string{b.ours, released} {
			state := b.runToEnd(ctx, program, "explain", "-f", dump)
			s.add(program, (state.UserTime() + state.SystemTime()).Seconds())
		}
	}
	printRow("`explain -f`: CPU for 5,000 nodes and 5,000 workloads", s.median(b.ours), "release `"+firstRelease+"`", s.median(released), seconds, atMost(1.0/4))
}
