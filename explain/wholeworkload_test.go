package explain_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// The package e2e carries out the fixes of generated incidents on a real cluster. These say what a fix is, word for word.

func templateOf(name string, options ...pt.Option) v1.PodTemplateSpec {
	pod := pt.Pod("", append([]pt.Option{pt.Label("app", name)}, options...)...)
	return v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
}

// deploymentOf makes web, whose template has the hash "new".
func deploymentOf(replicas int32, options ...pt.Option) *appsv1.Deployment {
	const name = "web"
	d := &appsv1.Deployment{ObjectMeta: meta(name), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Template: templateOf(name, options...)}}
	d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Message: `ReplicaSet "` + name + `-new" is progressing.`}}
	return d
}

// podsOf makes pods of a Deployment's revision. Each runs on its node, or waits if that is "".
func podsOf(name, hash string, nodes []string, options ...pt.Option) (pods []runtime.Object) {
	for i, node := range nodes {
		pod := stuck(fmt.Sprint(name, "-", hash, "-", i), append([]pt.Option{replicaOf(name, hash)}, options...)...)
		pod.Spec.NodeName = node
		pods = append(pods, pod)
	}
	return pods
}

// stuckDeployment makes web, and all of its pods.
func stuckDeployment(replicas int, options ...pt.Option) []runtime.Object {
	return append(podsOf("web", "new", make([]string, replicas), options...), deploymentOf(int32(replicas), options...))
}

func statefulSetOf(replicas int32, options ...pt.Option) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{ObjectMeta: meta("db"), Spec: appsv1.StatefulSetSpec{Replicas: &replicas, Template: templateOf("db", options...)}}
	set.Status = appsv1.StatefulSetStatus{Replicas: 1, CurrentRevision: "new", UpdateRevision: "new"}
	return set
}

func memberOf(ordinal int, hash string, options ...pt.Option) *v1.Pod {
	return pt.With(stuck(fmt.Sprint("db-", ordinal), pt.Owner("StatefulSet", "db"), pt.Label("app", "db"), pt.Label("controller-revision-hash", hash)), options...)
}

func amounts(pairs ...string) v1.ResourceList {
	list := v1.ResourceList{}
	for pair := range slices.Chunk(pairs, 2) {
		list[v1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return list
}

func limitRange(item v1.LimitRangeItem) *v1.LimitRange {
	item.Type = v1.LimitTypeContainer
	return &v1.LimitRange{ObjectMeta: meta("bounds"), Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{item}}}
}

func quota(hard, used v1.ResourceList) *v1.ResourceQuota {
	return &v1.ResourceQuota{ObjectMeta: meta("team"), Spec: v1.ResourceQuotaSpec{Hard: hard}, Status: v1.ResourceQuotaStatus{Used: used}}
}

func refusedWith(d *appsv1.Deployment, message string) *appsv1.Deployment {
	d.Status.Conditions = append(d.Status.Conditions, appsv1.DeploymentCondition{Type: appsv1.DeploymentReplicaFailure, Status: v1.ConditionTrue, Reason: "FailedCreate", Message: message})
	return d
}

func TestFixesAddEnough(t *testing.T) {
	batch := func(n *v1.Node) { pt.Taint("batch", "yes")(n); pt.NodeLabel("pool", "batch")(n) }
	cordoned := func() (nodes []runtime.Object) {
		for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
			nodes = append(nodes, node(name, pt.Cordoned))
		}
		return nodes
	}
	wrongClass := statefulSetOf(4)
	wrongClass.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	wrongClass.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{*pt.Claim("data", "fats")}
	claims := objects(node("a"), pt.LateClass("fast", "disk.example.com"), wrongClass)
	for i := range 3 {
		name := fmt.Sprint("data-db-", i)
		claims = append(claims, pt.Claim(name, "fats"), memberOf(i, "new", pt.Claims(name)))
	}
	play(t, map[string]scene{
		"thirteen pods lack room": {
			append(stuckDeployment(13, pt.CPU("1300m")), node("a"), filler("a", "4")),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("Add 5 nodes like a.", "13 of 13", "[{a 5}]"),
		},
		"the pool holds half": {
			append(stuckDeployment(12, pt.CPU("600m"), pt.Selects("pool", "batch")), node("a"), node("b", batch)),
			"UntoleratedTaint(batch) no [AddToleration AddNode] verified",
			sayings("and add a node like b", `kubectl --namespace=default patch deployment/web --patch {"spec":{"template":{"spec":{"tolerations":[{"effect":"NoSchedule","key":"batch",`),
		},
		"six nodes are cordoned": {
			append(stuckDeployment(12, pt.CPU("2")), cordoned()...),
			"NodeUnschedulable yes [FixNode] verified", sayings("kubectl uncordon node/a node/b node/c node/d node/e node/f"),
		},
		"one of them is enough": {append(stuckDeployment(2, pt.CPU("2")), cordoned()...), "NodeUnschedulable yes [FixNode] verified", sayings("[kubectl uncordon node/a]")},
		"three claims name a wrong class": {
			claims, "VolumeUnbound(data-db-0) no [FixVolume] verified", sayings("data-db-0, data-db-1 and data-db-2 again", "volumeClaimTemplates", "4 of 4", "!kubectl"),
		},
		"an ordered set has four unmade": {
			objects(node("a"), filler("a", "4"), statefulSetOf(5, pt.CPU("3")), memberOf(0, "new", pt.CPU("3"))),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("Add 5 nodes like a."),
		},
		"another workload waits for the same nodes": {
			slices.Concat(stuckDeployment(3, pt.CPU("3")), podsOf("api", "new", make([]string, 2), pt.CPU("3")), objects(node("a"), filler("a", "4"))),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("Add 5 nodes", "allow for 2 waiting pods"),
		},
		"it may fill the first of them": {
			slices.Concat(stuckDeployment(5, pt.CPU("1"), pt.Avoids("web", v1.LabelHostname)), podsOf("api", "new", make([]string, 4), pt.CPU("1")), objects(node("a"), filler("a", "4"))),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("Add 6 nodes"),
		},
		"too many do": {
			slices.Concat(stuckDeployment(102, pt.CPU("4")), podsOf("api", "new", make([]string, 101), pt.CPU("4")), objects(node("a"), filler("a", "4"))),
			"InsufficientResource(cpu) yes [AddNode]", sayings("Add 102 nodes", "plan counts the nodes for all"),
		},
		"a DaemonSet's pod is pending on the node that is copied": {
			append(stuckDeployment(4, pt.CPU("1500m")), node("a"), filler("a", "4"), &appsv1.DaemonSet{ObjectMeta: meta("agent"), Spec: appsv1.DaemonSetSpec{Template: templateOf("agent", pt.CPU("1500m"))}}),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("Add 4 nodes"),
		},
		"nodes help only some": {
			append(stuckDeployment(3, pt.CPU("1"), pt.Avoids("web", zone)), node("a", pt.NodeLabel(zone, "a")), filler("a", "4")),
			"InsufficientResource(cpu) yes [AddNode]", sayings("1 of 3"),
		},
	})
}

func TestFixesChangeAValueWhereItComesFrom(t *testing.T) {
	inVM := func(p *v1.Pod) { p.Spec.RuntimeClassName = new("vm") }
	vm := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "vm"}, Scheduling: &nodev1.Scheduling{NodeSelector: map[string]string{"pool": "genreal"}}}
	general := node("a", pt.NodeLabel("pool", "general"))
	limited := func(p *v1.Pod) { p.Spec.Containers[0].Resources.Limits = amounts("memory", "1Ti") }
	sidecar := func(p *v1.Pod) {
		p.Spec.Containers = append(p.Spec.Containers, v1.Container{Name: "proxy", Resources: v1.ResourceRequirements{Requests: amounts("cpu", "1")}})
	}
	job := &batchv1.Job{ObjectMeta: meta("load"), Spec: batchv1.JobSpec{Template: templateOf("load", pt.Selects("pool", "genreal"))}}
	play(t, map[string]scene{
		"four replicas are too large": {
			append(stuckDeployment(4, pt.CPU("5")), node("a"), node("b", pt.Allocatable("cpu", "2"))),
			"InsufficientResource(cpu) unknown [ChangeRequest] verified", sayings("from 5 to 1300m", `"requests":{"cpu":"1300m"}`, "!setElementOrder"),
		},
		"and a LimitRange has a minimum": {
			append(stuckDeployment(4, pt.CPU("5")), node("a"), limitRange(v1.LimitRangeItem{Min: amounts("cpu", "1500m")})),
			"InsufficientResource(cpu) unknown [ChangeRequest AddNode] verified", sayings("!to 1."),
		},
		"Gi for Mi, beside a large pool": {
			slices.Concat(podsOf("web", "new", make([]string, 2), asks("memory", "512Gi")), objects(deploymentOf(2, asks("memory", "512Gi"), limited),
				node("a", pt.Allocatable("memory", "11894Mi")), node("g", pt.Allocatable("memory", "384Gi"), pt.Allocatable("example.com/gpu", "8")))),
			"InsufficientResource(memory) unknown [ChangeRequest] verified", sayings("from 512Gi to 512Mi", `{"limits":{"memory":"1Gi"},"requests":{"memory":"512Mi"}}`, "!524288"),
		},
		"a slip in a device that has only a limit": {
			append(podsOf("web", "new", make([]string, 1), asks("example.com/gpus", "1"), says("1 Insufficient example.com/gpus")), node("g", pt.Allocatable("example.com/gpu", "1")),
				deploymentOf(1, func(p *v1.Pod) { p.Spec.Containers[0].Resources.Limits = amounts("example.com/gpus", "1") })),
			"InsufficientResource(example.com/gpus) no [ChangeRequest] verified", sayings(`"limits":{"example.com/gpu":"1","example.com/gpus":null}`),
		},
		"a LimitRange's request": {
			append(podsOf("web", "new", make([]string, 2), pt.CPU("5")), deploymentOf(2), node("a"), limitRange(v1.LimitRangeItem{DefaultRequest: amounts("cpu", "5")})),
			"InsufficientResource(cpu) unknown [ChangeRequest] verified",
			sayings("default cpu request of the LimitRange bounds from 5 to 2", "patch limitrange/bounds", "delete --ignore-not-found --wait=false pod/web-new-0 pod/web-new-1", "!patch deployment"),
		},
		"a LimitRange's limit": {
			objects(node("a"), limitRange(v1.LimitRangeItem{Default: amounts("cpu", "200m")}),
				refusedWith(deploymentOf(2, pt.CPU("1")), `Pod "w" is invalid: requests: Invalid value: "1": must be less than or equal to cpu limit of 200m`)),
			"Admission no [ChangeRequest] verified", sayings("default cpu limit of the LimitRange bounds from 200m to 1", "!patch deployment"),
		},
		"a RuntimeClass's selector": {
			append(podsOf("web", "new", make([]string, 2), inVM, pt.Selects("pool", "genreal")), deploymentOf(2, inVM), vm, general),
			"NodeAffinity(pool=genreal) no [ChangeSelector] verified",
			sayings("of the RuntimeClass vm", `kubectl patch runtimeclass/vm --patch {"scheduling":{"nodeSelector":{"pool":"general"}}}`, "!patch deployment"),
		},
		"a namespace's selector": {
			append(podsOf("web", "new", make([]string, 1), pt.Selects("pool", "genreal")), deploymentOf(1), general,
				&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default", Annotations: map[string]string{"scheduler.alpha.kubernetes.io/node-selector": "pool=genreal"}}}),
			"NodeAffinity(pool=genreal) no [ChangeSelector] verified", sayings("patch namespace/default", `node-selector":"pool=general"`),
		},
		"a webhook's selector": {
			append(podsOf("web", "new", make([]string, 1), pt.Selects("pool", "genreal")), deploymentOf(1), general),
			"NodeAffinity(pool=genreal) no [ChangeSelector]", sayings("In the webhook or policy", "!patch"),
		},
		"a webhook's sidecar comes with each new pod": {
			append(podsOf("web", "new", make([]string, 4), pt.CPU("1"), pt.Selects("pool", "genreal"), sidecar), deploymentOf(4, pt.CPU("1"), pt.Selects("pool", "genreal")), general),
			"NodeAffinity(pool=genreal) no [ChangeSelector AddNode] verified", sayings("add a node like a"),
		},
		"a Job cannot be patched": {
			objects(general, job, stuck("load-1", pt.Owner("Job", "load"), pt.Selects("pool", "genreal"))),
			"NodeAffinity(pool=genreal) no [ChangeSelector] verified", sayings("Create the Job again", "!kubectl"),
		},
		"a bare pod can be given a toleration": {
			objects(node("a", pt.Taint("team", "x")), stuck("p")), "UntoleratedTaint(team) unknown [AddToleration] verified", sayings("patch pod/p", "!again"),
		},
	})
}

func TestFixesDoNoHarm(t *testing.T) {
	agent := func(nodes ...string) []runtime.Object {
		all := objects(&appsv1.DaemonSet{ObjectMeta: meta("agent"), Spec: appsv1.DaemonSetSpec{Template: templateOf("agent", pt.CPU("2"), pt.Selects("agent", "yes"))}})
		for _, name := range nodes {
			all = append(all, node(name, pt.NodeLabel("agent", "yes")), stuck("agent-"+name, pt.Owner("DaemonSet", "agent"), pt.Label("app", "agent"), pt.CPU("2"), pt.Selects("agent", "yes"), pt.Pinned(name)))
		}
		return all
	}
	apart := []pt.Option{pt.CPU("3"), pt.Avoids("web", v1.LabelHostname)}
	web := func(nodes ...string) []runtime.Object {
		return append(podsOf("web", "new", nodes, apart...), deploymentOf(int32(len(nodes)), apart...))
	}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: meta("web"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}}
	scratch := deploymentOf(1, pt.CPU("3"), func(p *v1.Pod) {
		p.Spec.Volumes = []v1.Volume{{Name: "tmp", VolumeSource: v1.VolumeSource{EmptyDir: &v1.EmptyDirVolumeSource{}}}}
	})
	badRevision := statefulSetOf(3, pt.Selects("pool", "genreal"))
	partitioned := badRevision.DeepCopy()
	partitioned.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(2))}
	guaranteed := func(p *v1.Pod) { p.Spec.Containers[0].Resources.Limits = amounts("cpu", "5") }
	play(t, map[string]scene{
		"a pod below the partition keeps its template": {
			objects(node("a", pt.NodeLabel("pool", "general")), partitioned, memberOf(0, "new", pt.Selects("pool", "genreal"))),
			"NodeAffinity(pool=genreal) no [ChangeSelector ChangeRollout RecreatePod] verified", sayings("3 of 3", `"partition":0`),
		},
		"a limit stays above its request": {
			append(stuckDeployment(1, pt.CPU("5"), guaranteed), node("a")),
			"InsufficientResource(cpu) unknown [ChangeRequest] verified", sayings("stays at 5", "Guaranteed", `!"limits"`),
		},
		"a rollout raises cpu beyond the pool": {
			slices.Concat(podsOf("web", "old", []string{"a", "a", "b"}, pt.CPU("2")), podsOf("web", "new", []string{""}, pt.CPU("3")), objects(node("a"), node("b"), deploymentOf(3, pt.CPU("3")))),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("!maxUnavailable to"),
		},
		"one that would stick after its first pod": {
			slices.Concat(podsOf("web", "old", []string{"a", "b", "b"}, pt.CPU("1500m")), podsOf("web", "new", []string{""}, pt.CPU("2600m")),
				objects(node("a"), node("b", pt.Allocatable("cpu", "4200m")), deploymentOf(3, pt.CPU("2600m")))),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("![ChangeRollout]"),
		},
		"a pod in the way has somewhere to go": {
			slices.Concat(agent("a"), web("a"), objects(node("b"))), "InsufficientResource(cpu) no [ChangeRequest] verified",
			sayings("Fix [FreeNode] true", "[kubectl drain node/a --pod-selector=app=web,pod-template-hash=new] [kubectl uncordon node/a]"),
		},
		"its anti-affinity leaves it no other node": {
			slices.Concat(agent("a"), web("a", "b"), objects(node("b", pt.Allocatable("cpu", "16")))), "InsufficientResource(cpu) no [ChangeRequest] verified", sayings("!Move"),
		},
		"its budget allows no eviction": {slices.Concat(agent("a"), web("a"), objects(node("b"), budget)), "InsufficientResource(cpu) no [ChangeRequest] verified", sayings("!Move")},
		"its data would be deleted": {
			slices.Concat(agent("a"), podsOf("web", "new", []string{"a"}, pt.CPU("3")), objects(node("b"), scratch)), "InsufficientResource(cpu) no [ChangeRequest] verified", sayings("Move", "!drain"),
		},
		"each node has a pod in the way": {
			slices.Concat(agent("a", "b"), web("a", "b"), objects(node("c"), node("d"), limitRange(v1.LimitRangeItem{Min: amounts("cpu", "2")}))),
			"InsufficientResource(cpu) no [FreeNode] verified", sayings("drain node/a", "drain node/b", "2 of 2"),
		},
		"a StatefulSet is stuck on a bad revision": {
			objects(node("a", pt.NodeLabel("pool", "general")), badRevision, memberOf(0, "old", pt.On("a")), memberOf(1, "old", pt.On("a")), memberOf(2, "new", pt.Selects("pool", "genreal"))),
			"NodeAffinity(pool=genreal) no [ChangeSelector RecreatePod] verified", sayings("3 of 3", `"general"}}}}}] [kubectl --namespace=default delete --ignore-not-found --wait=false pod/db-2]`),
		},
	})
}

func TestQuotasAreTakenAsTheyAreNow(t *testing.T) {
	const first = `pods "w" is forbidden: exceeded quota: team, requested: requests.cpu=100m, used: requests.cpu=100m, limited: requests.cpu=150m`
	small := func(p *v1.Pod) { p.Spec.Containers[0].Resources.Requests = amounts("cpu", "100m", "memory", "128Mi") }
	web := func(more ...runtime.Object) []runtime.Object {
		d := refusedWith(deploymentOf(4, small), first)
		d.Status.Replicas, d.Status.UpdatedReplicas = 1, 1
		return slices.Concat(more, podsOf("web", "new", []string{"a"}, small), objects(d))
	}
	used := amounts("requests.cpu", "100m", "requests.memory", "128Mi", "pods", "1")
	noSet := deploymentOf(1, small)
	noSet.Status = appsv1.DeploymentStatus{Replicas: 1, Conditions: []appsv1.DeploymentCondition{{
		Type: appsv1.DeploymentProgressing, Reason: "ReplicaSetCreateError",
		Message: `Failed to create new replica set "web-new": replicasets.apps "web-new" is forbidden: exceeded quota: team, requested: count/replicasets.apps=1, used: count/replicasets.apps=1, limited: count/replicasets.apps=1`,
	}}}
	mistyped := noSet.DeepCopy()
	mistyped.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "genreal"}
	one := amounts("count/replicasets.apps", "1")
	play(t, map[string]scene{
		"it caps both cpu and pods": {
			web(node("a"), quota(amounts("requests.cpu", "150m", "pods", "3"), used)), "Quota(team) no [RaiseQuota] verified",
			sayings("raise pods from 3 to 4 and requests.cpu from 150m to 400m", `patch resourcequota/team --patch {"spec":{"hard":{"pods":"4","requests.cpu":"400m"}}}`),
		},
		"cpu was raised, and memory blocks": {
			web(node("a"), quota(amounts("requests.cpu", "500m", "requests.memory", "200Mi"), used)), "Quota(team) no [RaiseQuota] verified",
			sayings("requests.memory is at 128Mi of 200Mi", "raise requests.memory from 200Mi to 512Mi", "!150m", "!requests.cpu"),
		},
		"all was raised":     {web(node("a"), quota(amounts("requests.cpu", "500m"), used)), "Quota(team) no [Wait] verified", sayings("has room", "!150m")},
		"it was not read":    {web(node("a")), "Quota(team) no [RaiseQuota]", sayings("not read", "!kubectl")},
		"the pods lack room": {web(node("a", pt.Allocatable("cpu", "200m")), quota(amounts("requests.cpu", "150m"), used)), "Quota(team) no [RaiseQuota AddNode] verified", nil},
		"a rollout needs room for its surge": {
			append(podsOf("web", "old", []string{"a", "a", "a", "a"}, small), node("a"), refusedWith(deploymentOf(4, small), first), quota(amounts("pods", "4"), amounts("pods", "4"))),
			"Quota(team) no [RaiseQuota] verified", sayings("raise pods from 4 to 5."),
		},
		"the refused ReplicaSet may come before the patch": {
			append(podsOf("web", "old", []string{"a"}, small), node("a", pt.NodeLabel("pool", "general")), mistyped, quota(one, one)),
			"Quota(team) no [RaiseQuota ChangeSelector] verified", sayings("count/replicasets.apps from 1 to 3"),
		},
		"it refuses the ReplicaSet": {
			append(podsOf("web", "old", []string{"a"}, small), node("a"), noSet, quota(one, one)), "Quota(team) no [RaiseQuota] verified",
			sayings("refuses to create its new ReplicaSet", "count/replicasets.apps from 1 to 2"),
		},
	})

	refusal := event("StatefulSet", "db", "FailedCreate", "create Pod db-0 in StatefulSet db failed error: "+first, 1)
	nightly := event("CronJob", "nightly", "FailedCreate", "Error creating job: "+first, 1)
	assert.Empty(t, scene{objects: objects(node("a"), statefulSetOf(3), refusal, memberOf(0, "new", pt.On("a")))}.explain(), "its pod was made and placed")
	assert.Empty(t, scene{objects: objects(nightly)}.explain(), "the CronJob was deleted")
	assert.Len(t, scene{objects: objects(nightly, &batchv1.CronJob{ObjectMeta: meta("nightly")})}.explain(), 1)
}

func TestOnlyTheLargestGroupsOfALargeClusterAreSimulated(t *testing.T) {
	var all []runtime.Object
	for i := range 5000 {
		all = append(all, node(fmt.Sprint("node-", i), pt.Taint("team", "x")))
	}
	for i := range 20 {
		all = append(all, stuck(fmt.Sprint("pod-", i), pt.CPU("1")))
	}
	groups := scene{objects: slices.Concat(all, podsOf("web", "new", make([]string, 2), pt.CPU("1")))}.explain()
	assert.Equal(t, "web", groups[0].Workload.Name)
	assert.True(t, groups[0].Fixes[0].Verified)
	assert.True(t, groups[19].Fixes[0].Verified)
	assert.False(t, groups[20].Fixes[0].Verified)
	assert.Contains(t, words(groups)[20], "this fix is for one pod")
}

func TestNoRunningPodGoesWithoutASimulation(t *testing.T) {
	scenes := map[explain.Action][]runtime.Object{
		explain.FreeNode: slices.Concat(
			podsOf("web", "new", []string{"a"}, pt.CPU("3")),
			objects(deploymentOf(1, pt.CPU("3")), stuck("pinned", pt.CPU("2"), pt.Pinned("a")), node("a"), node("b")),
		),
		explain.ChangeRollout: slices.Concat(
			podsOf("web", "old", []string{"a"}, pt.CPU("3")),
			podsOf("web", "new", []string{""}, pt.CPU("3")),
			objects(deploymentOf(1, pt.CPU("3")), node("a")),
		),
	}
	var crowd []runtime.Object
	for i := range 5000 {
		crowd = append(crowd, node(fmt.Sprint("small-", i), pt.Allocatable("cpu", "100m")))
	}
	for i := range 20 {
		crowd = append(crowd, podsOf(fmt.Sprint("app", i), "new", make([]string, 2), pt.Selects("pool", "none"))...)
	}
	for action, all := range scenes {
		isOffered := func(all []runtime.Object) bool {
			groups := scene{objects: all}.explain()
			return slices.ContainsFunc(groups[len(groups)-1].Fixes, func(fix explain.Fix) bool { return slices.Contains(fix.Actions, action) })
		}
		assert.True(t, isOffered(all), action)
		assert.False(t, isOffered(slices.Concat(all, crowd)), "%s, behind larger groups", action)
	}
}

func TestCommandsNameTheCluster(t *testing.T) {
	cluster := clustergen.Model(node("a", pt.Cordoned))
	groups := explain.GroupsIn(cluster, []*v1.Pod{stuck("p")}, explain.Options{Context: "prod", Kubeconfig: "config"})
	assert.Equal(t, [][]string{{"kubectl", "--kubeconfig=config", "--context=prod", "uncordon", "node/a"}}, groups[0].Fixes[0].Commands)
}

func TestARefusedStatefulSetGetsItsTemplateBeforeItMayMakePods(t *testing.T) {
	refusal := event("StatefulSet", "db", "FailedCreate", `create Pod db-0 in StatefulSet db failed error: pods "db-0" is forbidden: exceeded quota: team, requested: pods=1, used: pods=0, limited: pods=0`, 1)
	groups := scene{objects: objects(
		node("a", pt.NodeLabel("pool", "general")), statefulSetOf(2, pt.Selects("pool", "genreal")), quota(amounts("pods", "0"), amounts("pods", "0")), refusal,
	)}.explain()
	require.Len(t, groups, 1)
	var patched []string
	for _, command := range groups[0].Fixes[0].Commands {
		patched = append(patched, command[3])
	}
	assert.Equal(t, []string{"statefulset/db", "resourcequota/team"}, patched)
}

func TestOnlyAPodThatPreemptsMayIgnoreLowerRivals(t *testing.T) {
	beside := func(policy v1.PreemptionPolicy) []runtime.Object {
		return objects(node("a"), filler("a", "4", pt.Priority(200, policy)), stuck("a-first", pt.CPU("3"), pt.Priority(100, policy)), stuck("rival", pt.CPU("3")))
	}
	play(t, map[string]scene{
		"it preempts": {beside(v1.PreemptLowerPriority), "InsufficientResource(cpu) yes [AddNode] verified", sayings("Add a node")},
		"it does not": {beside(v1.PreemptNever), "InsufficientResource(cpu) yes [AddNode] verified", sayings("Add 2 nodes")},
	})
}
