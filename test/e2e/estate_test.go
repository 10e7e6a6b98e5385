package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/storage/volume"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// estate is a generated cluster in which nothing is stuck yet. Its workloads are the blueprint's bystanders.
type estate struct {
	*blueprint
	// ailing names the workloads of which one pod is not ready.
	ailing []string
	// drift has the kubectl commands that change the cluster once its pods run.
	drift [][]string
	// hasBarePod is set if a pod with no controller runs too.
	hasBarePod bool
}

// newEstate fills 20% to 70% of the cluster's cpu, with pods of mixed sizes.
func newEstate(seed, attempt int, hasDevices bool) *estate {
	b := &blueprint{Rand: rand.New(rand.NewPCG(uint64(seed), uint64(24+attempt)))}
	e := &estate{blueprint: b}
	b.nodeCPU, b.generalNodes = 4000, 3+b.IntN(4)
	b.zones = 1 + b.IntN(3)
	b.addPool("general", b.generalNodes, b.nodeCPU)
	if b.IntN(2) == 0 {
		b.addPool("large", 1+b.IntN(2), 2*b.nodeCPU)
	}
	b.equipment = append(b.equipment, pt.LateClass(localClass, localDriver), pt.PriorityClass(100, v1.PreemptLowerPriority))
	if b.IntN(2) == 0 {
		b.bystanders = append(b.bystanders, service{name: "agent", kind: "DaemonSet", milliCPU: 200, mebibytes: 64})
	}
	var room int64
	for _, node := range b.nodes {
		room += node.Status.Allocatable.Cpu().MilliValue()
	}
	left := room * int64(20+b.IntN(51)) / 100
	for i := 0; i < 8 && left >= 250; i++ {
		v := e.newService(fmt.Sprint("app-", i), hasDevices && i == 1)
		for v.milliCPU > left {
			v.milliCPU = max(250, v.milliCPU/2)
		}
		v.replicas = min(v.replicas, int32(left/v.milliCPU))
		left -= v.milliCPU * int64(v.replicas)
		e.protect(v)
		b.bystanders = append(b.bystanders, v)
	}
	e.addDrift()
	return e
}

// leavesLostNodes spares a test the five minutes for which a pod tolerates one by default.
func leavesLostNodes(p *v1.Pod) {
	p.Spec.Tolerations = append(p.Spec.Tolerations, v1.Toleration{
		Key: v1.TaintNodeUnreachable, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: new(int64(0)),
	})
}

func (e *estate) newService(name string, mayHaveDevices bool) service {
	v := service{name: name, replicas: int32(1 + e.IntN(6)), mebibytes: oneOf[int64](e.Rand, 256, 512, 2048, 4096)}.with(leavesLostNodes)
	v.milliCPU = oneOf[int64](e.Rand, 250, 400, 500, 750, 1000, 1000, 1500, 2000)
	switch v.kind = oneOf(e.Rand, "Deployment", "Deployment", "Deployment", "Deployment", "Deployment", "StatefulSet", "StatefulSet", "Job"); v.kind {
	case "Deployment":
		v.maxUnavailable = oneOf(e.Rand, "", "", "0", "1")
	case "Job": // It waits twice as long after each pod that it loses.
		v.replicas, v.backoffLimit = min(v.replicas, 2), oneOf(e.Rand, nil, nil, nil, new(int32(0)))
	case "StatefulSet":
		v.replicas, v.isParallel = min(v.replicas, 3), e.IntN(2) == 0
		v.claimClass = oneOf(e.Rand, "", diskClass, diskClass, diskClass, diskClass, diskClass, diskClass, localClass)
	}
	switch rule := e.IntN(24); {
	case mayHaveDevices && v.kind == "Deployment" && e.IntN(3) == 0:
		e.addGPUs("general", 1+e.IntN(2))
		v.replicas = min(v.replicas, int32(e.generalNodes))
		v = v.with(pt.DevicesFrom(gpuTemplate))
	case rule < 4:
		v.replicas = min(v.replicas, int32(len(e.nodes)-e.IntN(3)))
		v = v.with(pt.Avoids(name, v1.LabelHostname))
	case rule < 7:
		v = v.with(pt.Spreads(name, zone))
	case rule == 7:
		v = v.with(pt.Spreads(name, zone), func(p *v1.Pod) {
			p.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor)
		})
	case rule == 8:
		v.replicas = min(v.replicas, int32(e.zones))
		v = v.with(pt.Avoids(name, zone))
	case rule == 9:
		v.replicas = min(v.replicas, 2)
		v = v.with(pt.Spreads(name, v1.LabelHostname))
	case rule < 12:
		v = v.with(pt.Selects("pool", "general"))
	case rule < 15:
		v = v.with(func(p *v1.Pod) { p.Spec.PriorityClassName = "priority-100" })
	case rule < 17:
		v = v.with(func(p *v1.Pod) {
			p.Spec.Volumes = append(p.Spec.Volumes, v1.Volume{Name: "cache", VolumeSource: v1.VolumeSource{EmptyDir: &v1.EmptyDirVolumeSource{}}})
		})
	}
	return v
}

// protect gives most workloads a budget, a few of them a faulty one, and some an autoscaler.
func (e *estate) protect(v service) {
	add := func(name string, spec policyv1.PodDisruptionBudgetSpec) {
		spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": v.name}}
		spec.UnhealthyPodEvictionPolicy = oneOf(e.Rand, nil, nil, new(policyv1.AlwaysAllow))
		e.policies = append(e.policies, &policyv1.PodDisruptionBudget{ObjectMeta: named(name), Spec: spec})
	}
	one := policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1))}
	switch choice := e.IntN(50); {
	case choice == 0:
		add(v.name, policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(v.replicas))})
	case choice == 1:
		add(v.name, one)
		add(v.name+"-again", one)
	case choice < 4, choice < 22 && v.kind != "Job":
		add(v.name, one)
	case choice < 28:
		add(v.name, policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(v.replicas - 1))})
	case choice < 33 && v.kind != "Job" && v.replicas > 1:
		add(v.name, policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("50%"))})
	}
	if v.replicas > 1 && e.IntN(20) == 0 {
		e.ailing = append(e.ailing, v.name)
	}
	if v.kind == "Deployment" && e.IntN(4) == 0 {
		e.policies = append(e.policies, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named(v.name), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: v.kind, Name: v.name}, MaxReplicas: v.replicas + int32(1+e.IntN(12)),
		}})
	}
}

// addDrift changes, in some clusters, what a replacement would meet.
func (e *estate) addDrift() {
	var requested int64
	for _, v := range e.bystanders {
		if v.kind == "DaemonSet" {
			v.replicas = int32(len(e.nodes) + 4) // New nodes get its pods too.
		}
		requested += v.milliCPU * int64(v.replicas)
	}
	switch e.IntN(24) {
	case 0, 1:
		e.addQuota("team", amounts("requests.cpu", fmt.Sprint(requested, "m")))
	case 2:
		e.addQuota("team", amounts("requests.cpu", fmt.Sprint(requested*3/4, "m")))
	case 3, 4:
		e.drift = append(e.drift, []string{"delete", "priorityclass", "priority-100"})
	case 5, 6:
		e.drift = append(e.drift, []string{"label", "node", "general-0", "general-1", "pool=old", "--overwrite"})
	case 7:
		e.drift = append(e.drift, []string{"cordon", "general-0"})
	case 8:
		e.hasBarePod = true
	}
}

func (e *estate) workloads() (objects []ctrlclient.Object) {
	for _, v := range e.bystanders {
		objects = append(objects, v.object())
	}
	return objects
}

// layout is where each pod of an estate runs: by the label app, and then in the order of the pods' names.
type layout map[string][]string

// sortedPods leaves out those that are terminating.
func (s *site) sortedPods() []v1.Pod {
	pods := slices.DeleteFunc(s.allPods(), func(pod v1.Pod) bool { return pod.DeletionTimestamp != nil })
	slices.SortFunc(pods, func(a, b v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

// settle generates estates until the real scheduler places all pods of one. It returns that, and where they run.
func (s *site) settle(seed int) (*estate, layout) {
	for attempt := range 20 {
		e := newEstate(seed, attempt, s.Minor >= 34)
		s.found(e, false)
		if s.within(shortWhile, func() bool { return s.runsWhole(e.workloads()...) && s.readyPods()["bare"] == len(e.barePods()) }) {
			placed := layout{}
			for _, pod := range s.sortedPods() {
				placed[pod.Labels["app"]] = append(placed[pod.Labels["app"]], pod.Spec.NodeName)
			}
			s.age(e, placed)
			return e, placed
		}
		s.raze()
	}
	require.FailNow(s.t, "no estate fits its nodes")
	return nil, nil
}

func (e *estate) barePods() []ctrlclient.Object {
	if !e.hasBarePod {
		return nil
	}
	return []ctrlclient.Object{pt.Pod("bare", pt.Label("app", "bare"), sized(100, 64), leavesLostNodes)}
}

// found creates the nodes and the workloads. If isHeld is set, the pods that are not pinned to a node find none.
func (s *site) found(e *estate, isHeld bool) {
	for _, node := range e.nodes {
		node = node.DeepCopy()
		node.Status.NodeInfo.KubeletVersion, node.Spec.Unschedulable = s.Version, isHeld
		s.create(node)
	}
	s.equip(e.equipment)
	s.create(slices.Concat(e.workloads(), e.barePods())...)
}

// age adds what came after the pods.
func (s *site) age(e *estate, placed layout) {
	for _, app := range e.ailing {
		pods := s.sortedPods()
		i := slices.IndexFunc(pods, func(pod v1.Pod) bool { return pod.Labels["app"] == app && pod.Spec.NodeName == placed[app][0] })
		s.kubectl("annotate", "pod", pods[i].Name, failingAnnotation+"=")
	}
	s.create(e.policies...)
	for _, command := range e.drift {
		if s.kubectl(command...); command[0] == "cordon" {
			s.kubectl("taint", "node", command[1], cordonTaint)
		}
	}
	s.until("the controllers have counted the pods", func() bool {
		ready := s.readyPods()
		quotas := must(s.Client.CoreV1().ResourceQuotas(s.ns).List(s.ctx, metav1.ListOptions{}))(s.t).Items
		budgets := must(s.Client.PolicyV1().PodDisruptionBudgets(s.ns).List(s.ctx, metav1.ListOptions{}))(s.t).Items
		return !slices.ContainsFunc(e.ailing, func(app string) bool { return ready[app] == len(placed[app]) }) &&
			!slices.ContainsFunc(quotas, func(q v1.ResourceQuota) bool { return len(q.Status.Used) == 0 }) &&
			!slices.ContainsFunc(budgets, func(pdb policyv1.PodDisruptionBudget) bool {
				hasFailed := len(pdb.Status.Conditions) > 0 && pdb.Status.Conditions[0].Reason == policyv1.SyncFailedReason
				return !hasFailed && (pdb.Status.ObservedGeneration == 0 || int(pdb.Status.CurrentHealthy) != ready[pdb.Spec.Selector.MatchLabels["app"]])
			})
	})
}

// raze removes an estate.
func (s *site) raze() {
	s.deleteAll(&policyv1.PodDisruptionBudget{}, &autoscalingv2.HorizontalPodAutoscaler{}, &v1.ResourceQuota{})
	s.sweep()
	s.until("the claims are gone", func() bool {
		return len(must(s.Client.CoreV1().PersistentVolumeClaims(s.ns).List(s.ctx, metav1.ListOptions{}))(s.t).Items) == 0
	})
}

// rebuild brings back an estate as it was, with each pod on the same node.
func (s *site) rebuild(e *estate, placed layout) {
	s.raze()
	s.found(e, true)
	s.until("each pod is where it was", func() bool {
		pods, open := s.sortedPods(), layout{}
		for app, nodes := range placed {
			open[app] = slices.Clone(nodes)
		}
		for _, pod := range pods {
			if i := slices.Index(open[pod.Labels["app"]], pod.Spec.NodeName); i >= 0 {
				open[pod.Labels["app"]] = slices.Delete(open[pod.Labels["app"]], i, i+1)
			}
		}
		for _, pod := range pods {
			if app := pod.Labels["app"]; pod.Spec.NodeName == "" && app != "agent" && len(open[app]) > 0 {
				node := open[app][0]
				if ordinal, isMember := pod.Labels["apps.kubernetes.io/pod-index"]; isMember {
					node = placed[app][ordinal[0]-'0']
				}
				open[app] = open[app][1:]
				s.bindWithClaims(&pod, node)
			}
		}
		return s.runsWhole(e.workloads()...) && s.readyPods()["bare"] == len(e.barePods())
	})
	s.kubectl("uncordon", "--selector=pool")
	s.age(e, placed)
}

// bindWithClaims does what the scheduler would. A step that fails is made again in the next round.
func (s *site) bindWithClaims(pod *v1.Pod, node string) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claims := s.Client.CoreV1().PersistentVolumeClaims(s.ns)
		claim, err := claims.Get(s.ctx, v.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err != nil || claim.Status.Phase != v1.ClaimBound {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, node)
			_, _ = claims.Update(s.ctx, claim, metav1.UpdateOptions{})
			return
		}
	}
	if len(pod.Spec.ResourceClaims) == 0 || s.allocate(pod, node) {
		_ = s.Bind(s.ctx, pod, node)
	}
}

// allocate gives a pod's claim a free device of a node, and reports whether it has one now.
func (s *site) allocate(pod *v1.Pod, node string) bool {
	claims := s.Client.ResourceV1().ResourceClaims(s.ns)
	all := must(claims.List(s.ctx, metav1.ListOptions{}))(s.t).Items
	i := slices.IndexFunc(all, func(claim resourcev1.ResourceClaim) bool { return metav1.IsControlledBy(&claim, pod) })
	if i < 0 || len(pod.Status.ResourceClaimStatuses) == 0 || all[i].Status.Allocation != nil {
		return i >= 0 && all[i].Status.Allocation != nil
	}
	taken := 0
	for _, other := range all {
		if other.Status.Allocation != nil && other.Status.Allocation.Devices.Results[0].Pool == node {
			taken++
		}
	}
	all[i].Finalizers = []string{resourcev1.Finalizer}
	claim, err := claims.Update(s.ctx, &all[i], metav1.UpdateOptions{})
	if err != nil {
		return false
	}
	device := resourcev1.DeviceRequestAllocationResult{
		Request: claim.Spec.Devices.Requests[0].Name, Driver: pt.GPUDriver, Pool: node, Device: pt.GPUs(node, "a100", taken+1).Spec.Devices[taken].Name,
	}
	claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{device}}}
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	_, err = claims.UpdateStatus(s.ctx, claim, metav1.UpdateOptions{})
	return err == nil
}

func (e *estate) String() string {
	var parts []string
	for _, v := range e.bystanders {
		parts = append(parts, fmt.Sprintf("%s/%s %dx%dm", v.kind, v.name, v.replicas, v.milliCPU))
	}
	return fmt.Sprintf("%d nodes; %s; ailing %v; drift %v", len(e.nodes), strings.Join(parts, ", "), e.ailing, e.drift)
}
