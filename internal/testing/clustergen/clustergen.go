// Package clustergen makes random clusters for tests, which exercise every rule of
// the package fit. A real API server accepts all of their objects.
package clustergen

import (
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// Options say what to make. The same options give the same cluster.
type Options struct {
	Seed                    uint64
	Nodes, Running, Waiting int
	// Minor is the version of Kubernetes, such as 34. What that version lacks, or
	// judges differently from 1.37, is left out: see docs/fit.md.
	Minor int
	// IsQueued leaves out the faults for which the scheduler gives a pod no verdict, such as a missing ResourceClaim.
	IsQueued bool
	// Preempts lets most of the waiting pods preempt, and adds disruption budgets. No pod is then nominated.
	Preempts bool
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
	// freeDevices is by node. allocated has the names of the ResourceClaims that have the others, by namespace.
	freeDevices map[string][]freeDevice
	allocated   map[string][]string
	serial      int
}

// New makes a cluster.
func New(options Options) *Cluster {
	g := &generator{Options: options, Rand: rand.New(rand.NewPCG(options.Seed, 0)), claims: map[string][]string{}}
	g.freeDevices, g.allocated = map[string][]freeDevice{}, map[string][]string{}
	for _, name := range namespaces() {
		g.add(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"env": g.oneOf("prod", "dev"), resourcev1.DRAAdminNamespaceLabelKey: "true"}}})
	}
	for _, value := range priorities() {
		g.add(podtest.PriorityClass(value, v1.PreemptNever))
		g.add(podtest.PriorityClass(value, v1.PreemptLowerPriority))
	}
	g.add(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: sandbox}, Handler: sandbox, Overhead: &nodev1.Overhead{PodFixed: overhead()}})
	for i := range options.Nodes {
		g.addNode(i)
	}
	g.addStorage()
	g.addCapacities()
	g.addDevices()
	if options.Preempts {
		g.addBudgets()
	}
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

// addBudgets adds some that allow no eviction or one. That with the empty selector protects nothing from preemption.
func (g *generator) addBudgets() {
	for _, selector := range []map[string]string{{"app": g.app()}, {"tier": "front"}, nil} {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: g.meta("shop", "budget")}
		budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: selector}
		budget.Status.DisruptionsAllowed = g.Int32N(2)
		g.add(budget)
	}
}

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
