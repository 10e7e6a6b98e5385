package clustergen

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func (g *generator) app() string { return g.oneOf("web", "api", "db", "cache", "queue", "rare") }

// pod returns what running and waiting pods have in common.
func (g *generator) pod(prefix string) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: g.meta(g.oneOf(append(namespaces(), "shop", "shop")...), prefix)}
	pod.Labels = map[string]string{"app": g.app(), "revision": g.oneOf("1", "2")}
	if g.chance(50) {
		pod.Labels["tier"] = g.oneOf("front", "back")
	}
	pod.Spec = v1.PodSpec{SchedulerName: v1.DefaultSchedulerName, Affinity: &v1.Affinity{}}
	podtest.Priority(pick(g, priorities()...), v1.PreemptNever)(pod)
	for i := range 1 + g.IntN(2) {
		pod.Spec.Containers = append(pod.Spec.Containers, g.container(fmt.Sprint("main-", i)))
	}
	for i := 0; i < 3 && g.chance(25); i++ {
		c := g.container(fmt.Sprint("init-", i))
		if g.chance(50) {
			c.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
	if g.chance(8) {
		pod.Spec.RuntimeClassName, pod.Spec.Overhead = new(sandbox), overhead()
	}
	if g.Minor >= 34 && g.chance(6) {
		for _, containers := range [][]v1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
			for i := range containers {
				containers[i].Resources = v1.ResourceRequirements{}
			}
		}
		pod.Spec.Resources = &v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: g.quantity("1", "3"), v1.ResourceMemory: g.quantity("1Gi", "6Gi")}}
	}
	if g.chance(20) {
		g.addHostPort(pod)
	}
	return pod
}

func (g *generator) container(name string) v1.Container {
	c := v1.Container{Name: name, Image: "app", Resources: v1.ResourceRequirements{Requests: v1.ResourceList{}, Limits: v1.ResourceList{}}}
	if g.chance(15) {
		return c
	}
	c.Resources.Requests[v1.ResourceCPU] = g.quantity("0", "100m", "250m", "500m", "1", "2")
	c.Resources.Requests[v1.ResourceMemory] = g.quantity("128Mi", "500M", "1Gi", "3Gi")
	if g.chance(10) {
		c.Resources.Requests[v1.ResourceEphemeralStorage] = g.quantity("5Gi", "18Gi")
	}
	exactly := func(percent float64, name v1.ResourceName, amounts ...string) {
		if g.chance(percent) {
			c.Resources.Limits[name] = g.quantity(amounts...)
			c.Resources.Requests[name] = c.Resources.Limits[name]
		}
	}
	exactly(6, gpu, "0", "1", "2")
	exactly(4, hugePages, "2Mi", "4Mi")
	return c
}

func (g *generator) addHostPort(pod *v1.Pod) {
	c := &pod.Spec.Containers[0]
	if len(pod.Spec.InitContainers) > 0 && (g.Minor >= 34 || pod.Spec.InitContainers[0].RestartPolicy == nil) {
		c = &pod.Spec.InitContainers[0]
	}
	c.Ports = []v1.ContainerPort{{ContainerPort: 1}, {
		ContainerPort: 2, HostPort: pick[int32](g, 80, 80, 443), HostIP: g.oneOf("", "", "0.0.0.0", "192.0.2.1", "192.0.2.2"),
		Protocol: pick(g, v1.ProtocolTCP, v1.ProtocolTCP, v1.ProtocolUDP),
	}}
}

func (g *generator) runningPod() *v1.Pod {
	pod := g.pod("running")
	pod.Spec.NodeName, pod.Status.Phase = g.someNode(), v1.PodRunning
	pod.Status.StartTime = new(metav1.Unix(int64(g.IntN(1000))*10_000+int64(g.serial), 0)) // No two are the same.
	switch {
	case g.chance(3):
		pod.Spec.NodeName = "deleted-node"
	case g.chance(5):
		pod.Status.Phase = pick(g, v1.PodSucceeded, v1.PodFailed)
	case g.chance(8):
		pod.DeletionTimestamp = new(metav1.Unix(1, 0))
	case g.Minor >= 34 && g.chance(15):
		g.resize(pod)
	}
	if g.chance(5) {
		pod.Spec.Affinity.PodAntiAffinity = &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.podTerms(pod)}
	}
	for i := 0; i < 2 && g.chance(30); i++ {
		g.addVolume(pod)
	}
	if g.chance(20) {
		g.holdDevice(pod)
	}
	return pod
}

// resize gives pod the status of one whose requests have changed since it started.
func (g *generator) resize(pod *v1.Pod) {
	had := func() v1.ResourceList {
		return v1.ResourceList{v1.ResourceCPU: g.quantity("50m", "1500m", "3"), v1.ResourceMemory: g.quantity("64Mi", "4Gi")}
	}
	containers := pod.Spec.Containers
	if g.Minor < 37 {
		if len(containers) > 1 || len(pod.Spec.InitContainers) > 0 {
			return
		}
	} else if pod.Spec.Resources != nil {
		pod.Status.AllocatedResources, pod.Status.Resources = had(), &v1.ResourceRequirements{Requests: had()}
	}
	for _, c := range containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			v1.ContainerStatus{Name: c.Name, AllocatedResources: had(), Resources: &v1.ResourceRequirements{Requests: had()}})
	}
	if g.chance(50) {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: g.oneOf(v1.PodReasonInfeasible, v1.PodReasonDeferred)}}
	}
}

func (g *generator) waitingPod() *v1.Pod {
	pod := g.pod("waiting")
	pod.Status.Phase = v1.PodPending
	switch {
	case !g.Preempts && g.chance(20):
		pod.Status.NominatedNodeName = g.someNode()
	case g.Preempts && g.chance(90):
		podtest.Priority(pick[int32](g, 10, 20, 20), v1.PreemptLowerPriority)(pod)
	}
	for i := 0; i < 2 && g.hasDRA() && g.chance(20); i++ {
		g.askForDevices(pod)
	}
	g.constrainNodes(pod)
	g.constrainPods(pod)
	for i := 0; i < 3 && g.chance(30); i++ {
		g.addVolume(pod)
	}
	main := &pod.Spec.Containers[0]
	switch {
	case g.Minor >= 37 && g.chance(6):
		main.RestartPolicy = new(v1.ContainerRestartPolicyNever)
		main.RestartPolicyRules = []v1.ContainerRestartRule{{
			Action:    v1.ContainerRestartRuleActionRestartAllContainers,
			ExitCodes: &v1.ContainerRestartRuleOnExitCodes{Operator: v1.ContainerRestartRuleOnExitCodesOpIn, Values: []int32{1}},
		}}
	case g.hasLaterDRA() && g.chance(5) && pod.Spec.Resources == nil:
		name := pick(g, tpu, tpu, v1.ResourceName(resourcev1.ResourceDeviceClassPrefix+gpuDriver))
		main.Resources.Limits[name] = g.quantity("1", "2")
		main.Resources.Requests[name] = main.Resources.Limits[name]
	case g.chance(2) && pod.Spec.Resources == nil:
		main.Resources.Limits[unlisted] = g.quantity("1")
		main.Resources.Requests[unlisted] = main.Resources.Limits[unlisted]
		if g.chance(80) {
			pod.Status.Conditions = []v1.PodCondition{{
				Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable,
				Message: fmt.Sprintf("0/1 nodes are available: 1 Insufficient %s.", unlisted),
			}}
		}
	}
	return pod
}
