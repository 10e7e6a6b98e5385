// Package clustergen makes random clusters for tests, which exercise every rule of
// the package fit. A real API server accepts all of their objects.
package clustergen

import (
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Options say what to make. The same options give the same cluster.
type Options struct {
	Seed                    uint64
	Nodes, Running, Waiting int
	// Minor is the version of Kubernetes, such as 34. What that version lacks, or
	// judges differently from 1.37, is left out: see docs/fit.md.
	Minor int
}

// Cluster is the objects of one cluster.
type Cluster struct {
	// Others holds all but the pods, with each object after those that it refers to.
	Others []runtime.Object
	// Running holds the pods that have a node, of which some have finished.
	Running, Waiting []*v1.Pod
}

// Objects returns all objects.
func (c *Cluster) Objects() []runtime.Object {
	objects := slices.Clone(c.Others)
	for _, pod := range slices.Concat(c.Running, c.Waiting) {
		objects = append(objects, pod)
	}
	return objects
}

type generator struct {
	Options
	Cluster
	*rand.Rand
	// claims has the names so far, by namespace.
	claims map[string][]string
	serial int
}

// New makes a cluster.
func New(options Options) *Cluster {
	g := &generator{Options: options, Rand: rand.New(rand.NewPCG(options.Seed, 0)), claims: map[string][]string{}}
	for _, name := range namespaces() {
		g.add(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"env": g.oneOf("prod", "dev")}}})
	}
	for _, value := range priorities() {
		g.add(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: priorityClass(value)}, Value: value, PreemptionPolicy: new(v1.PreemptNever)})
	}
	g.add(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: sandbox}, Handler: sandbox, Overhead: &nodev1.Overhead{PodFixed: overhead()}})
	for i := range options.Nodes {
		g.addNode(i)
	}
	g.addStorage()
	for range options.Running {
		g.Cluster.Running = append(g.Cluster.Running, g.runningPod())
	}
	for range options.Waiting {
		g.Cluster.Waiting = append(g.Cluster.Waiting, g.waitingPod())
	}
	return &g.Cluster
}

const sandbox = "sandbox"

func namespaces() []string { return []string{"shop", "batch", "data"} }

func priorities() []int32 { return []int32{0, 10, 20} }

func priorityClass(value int32) string { return fmt.Sprint("priority-", value) }

func overhead() v1.ResourceList { return v1.ResourceList{v1.ResourceCPU: resource.MustParse("750m")} }

func (g *generator) add(object runtime.Object) { g.Others = append(g.Others, object) }

// meta returns the metadata of a new object, whose name starts with prefix.
func (g *generator) meta(namespace, prefix string) metav1.ObjectMeta {
	g.serial++
	name := fmt.Sprint(prefix, "-", g.serial)
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}
}

func (g *generator) chance(percent float64) bool { return g.Float64()*100 < percent }

func (g *generator) oneOf(texts ...string) string { return pick(g, texts...) }

func pick[T any](g *generator, values ...T) T { return values[g.IntN(len(values))] }

func (g *generator) quantity(texts ...string) resource.Quantity {
	return resource.MustParse(g.oneOf(texts...))
}
