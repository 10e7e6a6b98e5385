package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/component-helpers/storage/volume"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// shape is a kind of cluster in which a naive search would grow faster than the input.
type shape struct {
	name string
	// objects makes it at a tenth of its size for a scale of 1, and whole for 10.
	objects func(scale int) (cluster, manifests []runtime.Object)
}

func shapes() []shape {
	return []shape{
		{"200 pods with unbound claims, on 1,000 nodes with 2,000 local volumes", localVolumes},
		{"5,000 pods of a StatefulSet with host anti-affinity, on 1,000 nodes", waitingSet(pt.Avoids("db", v1.LabelHostname))},
		{"5,000 such pods with zone and host spread", waitingSet(pt.Spreads("db", v1.LabelTopologyZone), pt.Spreads("db", v1.LabelHostname))},
		{"the rollout of a StatefulSet of 5,000 pods, one on each node", setRollout},
	}
}

// growth compares the CPU for each shape with that for a tenth of it. What the command takes for a cluster of one node is left out of both.
func (b *bench) growth(ctx context.Context) {
	cpu := func(command string, cluster, manifests []runtime.Object) float64 {
		args := []string{command, "-o", "json", "-f", b.save("cluster.json", cluster)}
		if len(manifests) > 0 {
			args = append(args, "--add", b.save("manifests.json", manifests))
		}
		s := samples{}
		for range b.runs {
			state := b.runToEnd(ctx, b.ours, args...)
			s.add("cpu", (state.UserTime() + state.SystemTime()).Seconds())
		}
		return s.median("cpu")
	}
	idle := cpu("plan", busyNodes(1, "1"), nil)
	for _, s := range shapes() {
		small, smallManifests := s.objects(1)
		large, largeManifests := s.objects(10)
		for _, command := range []string{"plan", "explain"} {
			if command == "plan" || len(largeManifests) == 0 {
				ours, tenth := cpu(command, large, largeManifests)-idle, cpu(command, small, smallManifests)-idle
				printRow(fmt.Sprintf("`%s`: %s", command, s.name), ours, "a tenth", tenth, seconds, atMost(15))
			}
		}
	}
}

// save writes a dump, and returns its path.
func (b *bench) save(name string, objects []runtime.Object) string {
	var dump []byte
	for _, object := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		check(err)
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		dump = append(dump, must(json.Marshal(object))...)
	}
	path := filepath.Join(b.Dir, name)
	check(os.WriteFile(path, dump, 0o600))
	return path
}

func hostName(i int) string { return fmt.Sprint("node-", i) }

// busyNodes makes nodes of 8 cpu in three zones, each with a pod that takes the next of some amounts.
func busyNodes(count int, taken ...string) (objects []runtime.Object) {
	for i := range count {
		objects = append(objects,
			pt.Node(hostName(i), "8", time.Unix(0, 0), pt.NodeLabel(v1.LabelTopologyZone, fmt.Sprint("zone-", i%3))),
			pt.Pod(fmt.Sprint("other-", i), pt.In("kube-system"), pt.Owner("ReplicaSet", "other"), pt.On(hostName(i)), pt.CPU(taken[i%len(taken)])))
	}
	return append(objects, pt.Pod("small", pt.On(hostName(0))))
}

func statefulSet(replicas int, options ...pt.Option) *appsv1.StatefulSet {
	pod := pt.Pod("db", slices.Concat(options, []pt.Option{pt.Label("app", "db")})...)
	template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		Spec:       appsv1.StatefulSetSpec{Replicas: new(int32(replicas)), PodManagementPolicy: appsv1.ParallelPodManagement, Template: template},
		Status:     appsv1.StatefulSetStatus{CurrentRevision: "db-1", UpdateRevision: "db-1"},
	}
}

// member has the labels that make each pod of a StatefulSet differ from the others.
func member(ordinal int, options ...pt.Option) *v1.Pod {
	name := fmt.Sprint("db-", ordinal)
	pod := pt.Pod(name, pt.Owner("StatefulSet", "db"), pt.Label("app", "db"), pt.Label(appsv1.ControllerRevisionHashLabelKey, "db-1"),
		pt.Label(appsv1.StatefulSetPodNameLabel, name), pt.Label(appsv1.PodIndexLabel, fmt.Sprint(ordinal)))
	return pt.With(pod, options...)
}

func waitingMember(ordinal int, options ...pt.Option) *v1.Pod {
	return pt.With(member(ordinal, options...), pt.Verdict(time.Unix(3600, 0)), pt.Message("0/1 nodes are available: 1 Insufficient cpu."))
}

// localVolumes has a workload for each pod, and room for them on every other node. The volumes there are too small for half of the claims.
func localVolumes(scale int) (cluster, _ []runtime.Object) {
	nodes := 100 * scale
	cluster = append(busyNodes(nodes, "7", "1"), pt.LateClass("local", volume.NotSupportedProvisioner))
	for i := range 2 * nodes {
		host := i % nodes
		cluster = append(cluster, pt.Volume(fmt.Sprint("pv-", i), "local", []string{"100Gi", "10Gi"}[host%2], pt.TiedTo(v1.LabelHostname, hostName(host))))
	}
	for i := range 20 * scale {
		claim := pt.Claim(fmt.Sprint("data-", i), "local")
		claim.Spec.Resources.Requests[v1.ResourceStorage] = resource.MustParse([]string{"5Gi", "50Gi"}[i%2])
		cluster = append(cluster, claim, waitingMember(i, pt.Owner("StatefulSet", fmt.Sprint("store-", i)), pt.CPU("2"), pt.Claims(claim.Name)))
	}
	return cluster, nil
}

func waitingSet(rules ...pt.Option) func(int) (_, _ []runtime.Object) {
	options := slices.Concat(rules, []pt.Option{pt.CPU("2")})
	return func(scale int) (cluster, _ []runtime.Object) {
		cluster = append(busyNodes(100*scale, "7"), statefulSet(500*scale, options...))
		for i := range 500 * scale {
			cluster = append(cluster, waitingMember(i, options...))
		}
		return cluster, nil
	}
}

func setRollout(scale int) (cluster, manifests []runtime.Object) {
	apart := pt.Avoids("db", v1.LabelHostname)
	cluster = append(busyNodes(500*scale, "4"), statefulSet(500*scale, apart, pt.CPU("2")))
	for i := range 500 * scale {
		cluster = append(cluster, member(i, apart, pt.CPU("2"), pt.On(hostName(i))))
	}
	return cluster, []runtime.Object{statefulSet(500*scale, apart, pt.CPU("3"))}
}
