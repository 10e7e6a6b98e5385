package clustergen

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/dra"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/recent"
)

// FitOptions has all rules.
func FitOptions() fit.Options { return fit.Options{Rules: append(recent.Rules(), theDeviceRule())} }

// theDeviceRule is shared, so that each selector is compiled once.
var theDeviceRule = sync.OnceValue(dra.Rule)

// Kinds returns all that those rules read.
func Kinds() []fit.Kind {
	return append(slices.Concat(fit.Kinds(), dra.Kinds()), fit.CSIStorageCapacities)
}

// Model returns a model with all rules, for which objects are the whole cluster.
func Model(objects ...runtime.Object) *fit.Cluster {
	model := fit.New(FitOptions())
	for _, object := range objects {
		model.Set(object)
	}
	model.MarkComplete(Kinds()...)
	return model
}

// Answers returns all that model says of pods, as lines that a test can compare.
func Answers(model *fit.Cluster, pods []*v1.Pod) (lines []string) {
	for _, pod := range pods {
		result := model.Check(pod)
		lines = append(lines, fmt.Sprint(pod.Name, result.State(), result.Unchecked()))
		for _, node := range result.Closest(math.MaxInt) {
			lines = append(lines, fmt.Sprint(pod.Name, node))
		}
	}
	return lines
}

// Small makes a cluster that is quick to check.
func Small(seed uint64) *Cluster {
	return New(Options{Seed: seed, Nodes: 8, Running: 24, Waiting: 40, Minor: 37})
}

// Stuck makes a cluster whose waiting pods are those that fit no node, each with a verdict.
// On every node one of the running pods belongs to a DaemonSet.
func Stuck(options Options) *Cluster {
	c := New(options)
	hasDaemon := map[string]bool{}
	for _, pod := range c.Running {
		if !hasDaemon[pod.Spec.NodeName] {
			hasDaemon[pod.Spec.NodeName] = true
			podtest.Owner("DaemonSet", "agent")(pod)
		}
	}
	model := Model(c.Objects()...)
	c.Waiting = slices.DeleteFunc(c.Waiting, func(pod *v1.Pod) bool {
		return pod.Status.NominatedNodeName == "" && model.Check(pod).State() != fit.Blocked
	})
	for _, pod := range c.Waiting {
		podtest.Verdict(time.Unix(0, 0))(pod)
	}
	return c
}
