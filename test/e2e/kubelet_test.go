package e2e

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// diskClass provisions a volume in the zone of the node that the scheduler chooses.
const diskClass = "zonal-disk"

// failingAnnotation keeps a pod from being ready.
const failingAnnotation = "example.com/failing"

// livingCluster is a control plane on which pods become ready and end, and claims get volumes.
type livingCluster struct {
	*env
	// changed is when a pod last did, in nanoseconds.
	changed *atomic.Int64
}

// withKubelets returns a cluster whose scheduler tries a pod again after a second at most.
func withKubelets(t *testing.T) livingCluster {
	t.Helper()
	t.Parallel()
	return borrowWithKubelets(t)
}

// borrowWithKubelets is like withKubelets, for a test that does not run in parallel.
func borrowWithKubelets(t *testing.T) livingCluster {
	t.Helper()
	c := livingCluster{borrowCluster(t), &atomic.Int64{}}
	config := c.file(fmt.Sprintf(`---
{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, podMaxBackoffSeconds: 1,
  clientConnection: {kubeconfig: %q, qps: 200, burst: 200}, leaderElection: {leaderElect: false}}`, c.Kubeconfig))
	require.NoError(t, c.StartScheduler(c.ctx, "--config="+config, "--pod-max-in-unschedulable-pods-duration=5s"))
	require.NoError(t, c.StartControllers(c.ctx))
	must(c.Client.StorageV1().StorageClasses().Create(c.ctx, podtest.LateClass(diskClass, "disk.example.com"), metav1.CreateOptions{}))(t)

	factory := informers.NewSharedInformerFactory(c.Client, 0)
	pods, claims := factory.Core().V1().Pods(), factory.Core().V1().PersistentVolumeClaims().Lister()
	nodes := factory.Core().V1().Nodes().Lister()
	note := func() { c.changed.Store(time.Now().UnixNano()) }
	must(pods.Informer().AddEventHandler(feed.Handler[*v1.Pod]{Set: func(*v1.Pod) { note() }, Delete: func(*v1.Pod, bool) { note() }}))(t)
	c.background(func(ctx context.Context) error {
		factory.Start(ctx.Done())
		defer factory.Shutdown()
		wait.UntilWithContext(ctx, func(ctx context.Context) { // A request that fails is made again in the next round.
			allPods, _ := pods.Lister().List(labels.Everything())
			for _, pod := range allPods {
				if node, err := nodes.Get(pod.Spec.NodeName); err != nil || !isLost(node) {
					c.runPod(ctx, pod)
				}
			}
			allClaims, _ := claims.List(labels.Everything())
			for _, claim := range allClaims {
				c.provision(ctx, claim)
			}
		}, 100*time.Millisecond)
		return nil
	})
	return c
}

func isReady(pod *v1.Pod) bool {
	ready, _ := conditions.Get(pod, v1.PodReady)
	return ready.Status == v1.ConditionTrue && pod.DeletionTimestamp == nil
}

func isLost(node *v1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnreachable })
}

// hasStarted reports whether a kubelet has no more to do for a pod.
func hasStarted(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodRunning && pod.DeletionTimestamp == nil && isReady(pod) != metav1.HasAnnotation(pod.ObjectMeta, failingAnnotation)
}

func (c livingCluster) runPod(ctx context.Context, pod *v1.Pod) {
	pods := c.Client.CoreV1().Pods(pod.Namespace)
	switch {
	case pod.Spec.NodeName == "" || hasStarted(pod):
	case pod.DeletionTimestamp != nil:
		_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	default:
		pod = pod.DeepCopy()
		pod.Status.Phase = v1.PodRunning
		ready := v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}
		if metav1.HasAnnotation(pod.ObjectMeta, failingAnnotation) {
			ready.Status = v1.ConditionFalse
		}
		pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodReady }), ready)
		_, _ = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
}

func (c livingCluster) provision(ctx context.Context, claim *v1.PersistentVolumeClaim) {
	name := claim.Annotations[volume.AnnSelectedNode]
	if name == "" || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return
	}
	node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return
	}
	class, driver, key := diskClass, "disk.example.com", zone
	if volume.GetPersistentVolumeClaimClass(claim) == localClass {
		class, driver, key = localClass, localDriver, v1.LabelHostname
	}
	pv := podtest.Volume("pv-"+string(claim.UID), class, claim.Spec.Resources.Requests.Storage().String(), podtest.TiedTo(key, node.Labels[key]))
	pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: pv.Name}
	pv.Spec.ClaimRef = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	_, _ = c.Client.CoreV1().PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})
}

// site is the namespaces of one incident on a living cluster, whose nodes it has to itself.
type site struct {
	*incident
	changed *atomic.Int64
	// elsewhere is the namespace of another team.
	elsewhere *incident
}

func (c livingCluster) site(t *testing.T) *site {
	s := &site{inNamespace(t, c.Cluster).incident(), c.changed, inNamespace(t, c.Cluster).incident()}
	t.Cleanup(func() {
		s.ctx = context.WithoutCancel(s.ctx)
		s.sweep()
	})
	return s
}

// sweep removes all that would affect the next incident.
func (s *site) sweep() {
	s.deleteAll(&v1.Node{}) // The pods of one that is lost would never end.
	s.until("its pods are gone", func() bool {
		s.deleteAll(&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.CronJob{}, &batchv1.Job{}, &v1.Pod{}, &v1.PersistentVolumeClaim{})
		return len(s.allPods()) == 0
	})
	s.removeEquipment()
	s.deleteAll(&v1.PersistentVolume{}, &nodev1.RuntimeClass{})
}

// deleteAll deletes the objects of some kinds, in both namespaces for those that have one.
func (s *site) deleteAll(kinds ...ctrlclient.Object) {
	for _, ns := range []string{s.ns, s.elsewhere.ns} {
		for _, kind := range kinds {
			require.NoError(s.t, s.objects.DeleteAllOf(s.ctx, kind, ctrlclient.InNamespace(ns), ctrlclient.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
	}
}

func (s *site) allPods() []v1.Pod {
	return must(s.Client.CoreV1().Pods(metav1.NamespaceAll).List(s.ctx, metav1.ListOptions{}))(s.t).Items
}

// readyPods counts them by the label app.
func (s *site) readyPods() map[string]int {
	counts := map[string]int{}
	for _, pod := range s.allPods() {
		if isReady(&pod) {
			counts[pod.Labels["app"]]++
		}
	}
	return counts
}

// within reports whether something comes to hold before the pods have been still for a while. Nothing
// announces that the controllers and the scheduler have no more to do, so stillness has to stand for that.
func (s *site) within(stillness time.Duration, holds func() bool) (held bool) {
	start := time.Now()
	s.until("the pods are still", func() bool {
		held = holds()
		isStill := min(time.Since(start), time.Since(time.Unix(0, s.changed.Load()))) > stillness
		return held || (isStill && !s.hasPodsUnderWay())
	})
	return held
}

// hasPodsUnderWay reports whether a kubelet or the scheduler has yet to act on a pod.
func (s *site) hasPodsUnderWay() bool {
	lost := s.nodesWhere(isLost)
	return slices.ContainsFunc(s.allPods(), func(pod v1.Pod) bool {
		isRefused := pod.DeletionTimestamp == nil && conditions.StateOf(&pod) == conditions.Unschedulable
		return !hasStarted(&pod) && !isRefused && !slices.Contains(lost, pod.Spec.NodeName)
	})
}

func (s *site) nodesWhere(isWanted func(*v1.Node) bool) (names []string) {
	for _, node := range must(s.Client.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{}))(s.t).Items {
		if isWanted(&node) {
			names = append(names, node.Name)
		}
	}
	return names
}

// runsWhole reports whether each of some workloads has all of its pods ready, at its latest revision.
func (s *site) runsWhole(workloads ...ctrlclient.Object) bool {
	return !slices.ContainsFunc(workloads, func(workload ctrlclient.Object) bool {
		stored := workload.DeepCopyObject().(ctrlclient.Object)
		err := s.objects.Get(s.ctx, ctrlclient.ObjectKey{Namespace: cmp.Or(stored.GetNamespace(), s.ns), Name: stored.GetName()}, stored)
		return err != nil || !isWhole(stored)
	})
}

func isWhole(workload ctrlclient.Object) bool {
	allEqual := func(first int32, others ...int32) bool {
		return !slices.ContainsFunc(others, func(n int32) bool { return n != first })
	}
	switch o := workload.(type) {
	case *appsv1.Deployment:
		return o.Status.ObservedGeneration == o.Generation && allEqual(*o.Spec.Replicas, o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.ReadyReplicas)
	case *appsv1.StatefulSet:
		return o.Status.ObservedGeneration == o.Generation && allEqual(*o.Spec.Replicas, o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.ReadyReplicas)
	case *appsv1.DaemonSet:
		return o.Status.ObservedGeneration == o.Generation && allEqual(o.Status.DesiredNumberScheduled, o.Status.UpdatedNumberScheduled, o.Status.NumberReady)
	default:
		job := workload.(*batchv1.Job)
		return *job.Spec.Parallelism == ptr.Deref(job.Status.Ready, 0)
	}
}

// inParallel plays the seeds from 0 to count on a few living clusters, and returns when all have been played.
func inParallel(t *testing.T, count int, play func(s *site, seed int)) {
	var next atomic.Int64
	t.Run("clusters", func(t *testing.T) {
		for range min(*mostClusters, 1+count/8) {
			t.Run("cluster", func(t *testing.T) {
				c := withKubelets(t)
				for seed := int(next.Add(1) - 1); seed < count; seed = int(next.Add(1) - 1) {
					t.Run(fmt.Sprint("seed ", *firstSeed+seed), func(t *testing.T) { play(c.site(t), *firstSeed+seed) })
				}
			})
		}
	})
}
