package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

const (
	namespaces = 50
	workloads  = 500
	// batch keeps a transaction within etcd's limits.
	batch = 100
)

// stored is a numbered set of objects that are written straight to etcd.
type stored struct {
	bench  *bench
	key    func(i int) string
	object func(i int) runtime.Object
	count  int
}

// resize adds or removes objects until there are n.
func (s *stored) resize(ctx context.Context, n int) {
	s.write(ctx, min(s.count, n), max(s.count, n), n < s.count)
	s.count = n
}

// rewrite undoes all changes to the objects.
func (s *stored) rewrite(ctx context.Context) { s.write(ctx, 0, s.count, false) }

func (s *stored) write(ctx context.Context, from, to int, remove bool) {
	var revision int64
	for ; from < to; from += batch {
		var ops []clientv3.Op
		for i := from; i < min(from+batch, to); i++ {
			if remove {
				ops = append(ops, clientv3.OpDelete(s.key(i)))
			} else {
				ops = append(ops, clientv3.OpPut(s.key(i), string(encode(s.object(i)))))
			}
		}
		revision = must(s.bench.etcd.Txn(ctx).Then(ops...).Commit()).Header.Revision
	}
	caughtUp := metav1.ListOptions{Limit: 1, ResourceVersion: fmt.Sprint(revision), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	check(wait.PollUntilContextTimeout(ctx, time.Second, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		_, podsErr := s.bench.Client.CoreV1().Pods("").List(ctx, caughtUp)
		_, nodesErr := s.bench.Client.CoreV1().Nodes().List(ctx, caughtUp)
		return podsErr == nil && nodesErr == nil, nil
	}))
}

func encode(object runtime.Object) []byte {
	return must(runtime.Encode(scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), v1.SchemeGroupVersion), object))
}

// prepare makes one running and one pending pod through the API, so that they
// get real defaults and managedFields, and keeps them as patterns.
func (b *bench) prepare(ctx context.Context) {
	for i := range namespaces {
		must(b.Client.CoreV1().Namespaces().Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team-", i)}}, metav1.CreateOptions{}))
	}
	running := &v1.Pod{}
	text := must(os.ReadFile(filepath.Join(controlplane.Root(), "testdata", "bench", "pod.yaml")))
	check(runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), text, running))
	running.Namespace, running.Name = "default", "pattern"
	pending := running.DeepCopy()
	pending.Status = podtest.Pod("", podtest.Verdict(time.Now().Add(-time.Hour))).Status
	podtest.Bound(running)

	throughAPI := func(pod *v1.Pod) *v1.Pod {
		pod = must(b.CreatePod(ctx, pod))
		check(b.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)))
		pod.ResourceVersion = ""
		return pod
	}
	b.running, b.pending = b.copiesOf(throughAPI(running), "r"), b.copiesOf(throughAPI(pending), "p")
	nodeKey := func(i int) string { return fmt.Sprint("/registry/minions/node-", i) }
	b.nodes = &stored{bench: b, key: nodeKey, object: func(i int) runtime.Object { return node(i) }}
	b.fleet = &stored{bench: b, key: nodeKey, object: func(i int) runtime.Object { return fleetNode(i) }}
}

// copiesOf spreads copies of pattern over workloads that differ in owner, labels,
// environment, requests and verdict.
func (b *bench) copiesOf(pattern *v1.Pod, mark string) *stored {
	place := func(i int) types.NamespacedName {
		return types.NamespacedName{
			Namespace: fmt.Sprint("team-", i%workloads%namespaces),
			Name:      fmt.Sprintf("app-%d-6d5f8c7b94-%s%05x", i%workloads, mark, i),
		}
	}
	object := func(i int) runtime.Object {
		pod, w := pattern.DeepCopy(), i%workloads
		app := fmt.Sprint("app-", w)
		pod.Namespace, pod.Name, pod.UID = place(i).Namespace, place(i).Name, uuid.NewUUID()
		pod.Labels[appLabel], pod.OwnerReferences[0].Name = app, app+"-6d5f8c7b94"
		pod.Spec.Containers[0].Env[0].Value = app
		pod.Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = *resource.NewMilliQuantity(int64(500+w), resource.DecimalSI)
		token := fmt.Sprintf("kube-api-access-%05x", i) // No two specs are quite the same.
		pod.Spec.Volumes[1].Name, pod.Spec.Containers[0].VolumeMounts[1].Name, pod.Spec.Containers[1].VolumeMounts[0].Name = token, token, token
		constrainATenth(pod, w)
		if pod.Spec.NodeName != "" {
			pod.Spec.NodeName = fmt.Sprint("node-", (i+i/fleetSize)%fleetSize) // No node has two of a workload.
			return pod
		}
		// This fits an empty node, and none of the fleet once it is in use.
		pod.Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = *resource.NewMilliQuantity(int64(15_000+w), resource.DecimalSI)
		verdict := &pod.Status.Conditions[0]
		verdict.LastTransitionTime.Time = verdict.LastTransitionTime.Add(time.Duration(i%601) * time.Second)
		verdict.Message = fmt.Sprintf("0/5000 nodes are available: %[1]d Insufficient cpu, %[2]d node(s) didn't match Pod's node affinity/selector. "+
			"preemption: 0/5000 nodes are available: %[1]d No preemption victims found for incoming pod, %[2]d Preemption is not helpful for scheduling.",
			w+1, 4999-w)
		return pod
	}
	return &stored{bench: b, key: func(i int) string { return "/registry/pods/" + place(i).String() }, object: object}
}

// node is older than every verdict. It has room, but not the label that the pods
// select, so a new one has to be checked against every pod and resets none.
func node(i int) *v1.Node {
	n := podtest.Node(fmt.Sprint("node-", i), "16", time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC))
	n.UID, n.ResourceVersion, n.Labels = types.UID(n.Name), "", map[string]string{"pool": "batch", v1.LabelHostname: n.Name}
	n.Status.Allocatable[v1.ResourceMemory] = resource.MustParse("64Gi")
	return n
}
