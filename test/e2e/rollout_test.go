package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// TestWaitForWorkloads runs wait beside kubectl, with the real controllers and scheduler, on two nodes.
func TestWaitForWorkloads(t *testing.T) {
	e := withControllers(t)
	e.node("a", "64")
	e.node("b", "64")
	cases := map[string]func(*incident){
		"progress deadline": passedDeadline, "deadlocked surge": deadlockedSurge, "complete Job": completeJob, "failed Job": failedJob,
		"Job out of time": jobOutOfTime, "replaced pod": replacedPod, "OnDelete": manualUpdate, "deleted": deletedWorkload, "few rights": fewRights, "namespace called job": namespaceCalledJob,
		"manifests": fromManifests, "a second limit": secondLimit,
	}
	for name, c := range map[string]struct {
		target   string
		workload ctrlclient.Object
		updated  int
	}{
		"Deployment":  {"deploy/app", deploymentOf(3, nil), 3},
		"Recreate":    {"deployment.apps/app", deploymentOf(2, func(d *appsv1.DeploymentSpec) { d.Strategy.Type, d.MinReadySeconds = "Recreate", 1 }), 2},
		"StatefulSet": {"sts/app", statefulSetOf(appsv1.StatefulSetUpdateStrategy{}), 2},
		"partition":   {"statefulset/app", statefulSetOf(appsv1.StatefulSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}}), 1},
		"DaemonSet":   {"ds/app", daemonSet(), 2},
	} {
		cases[name] = func(in *incident) {
			in.create(c.workload)
			in.rollOut(c.target)
			in.kubectl("set", "image", c.target, "*=new")
			in.rollOut(c.target)
			assert.Len(in.t, slices.DeleteFunc(in.pods(), func(p v1.Pod) bool { return p.Spec.Containers[0].Image != "new" }), c.updated)
		}
	}
	for target, workload := range map[string]ctrlclient.Object{
		"deploy/app": deploymentOf(2, nil), "sts/app": statefulSetOf(appsv1.StatefulSetUpdateStrategy{}), "ds/app": daemonSet(), "job/app": jobOf(2, 0),
	} {
		cases["quota for "+target] = func(in *incident) { refusedByQuota(in, target, workload) }
	}
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(inNamespace(t, e.Cluster).incident())
		})
	}
}

func deploymentOf(replicas int32, change func(*appsv1.DeploymentSpec), options ...podtest.Option) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: named("app"), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: appSelector(), Template: template(options...)}}
	if change != nil {
		change(&d.Spec)
	}
	return d
}

func statefulSetOf(strategy appsv1.StatefulSetUpdateStrategy) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: named("app"), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(2)), Selector: appSelector(), Template: template(), UpdateStrategy: strategy}}
}

func daemonSet() *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: named("app"), Spec: appsv1.DaemonSetSpec{Selector: appSelector(), Template: template()}}
}

func jobOf(completions, retries int32) *batchv1.Job {
	never := func(p *v1.Pod) { p.Spec.RestartPolicy = v1.RestartPolicyNever }
	return &batchv1.Job{ObjectMeta: named("app"), Spec: batchv1.JobSpec{Completions: &completions, BackoffLimit: &retries, Template: template(never)}}
}

func exitsWith(code int32) podtest.Option {
	return func(p *v1.Pod) {
		if p.Status.Phase = v1.PodSucceeded; code != 0 {
			p.Status.Phase = v1.PodFailed
		}
		ended := &v1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.Now()}
		p.Status.ContainerStatuses = []v1.ContainerStatus{{Name: p.Spec.Containers[0].Name, State: v1.ContainerState{Terminated: ended}}}
	}
}

func (p *process) hasExited() bool {
	select {
	case <-p.Exited():
		return true
	default:
		return false
	}
}

// beside starts wait, and the kubectl command that it stands in for.
func (in *incident) beside(target string, flags ...string) (ours, kubectl *process) {
	args := []string{"rollout", "status", target}
	if strings.HasPrefix(target, "job/") {
		args = []string{"wait", "--for=condition=Complete", "--timeout=5m", target}
	}
	return in.start(append([]string{"wait", target, "-o", "json"}, flags...)...), in.spawn(filepath.Join(in.Bin, "kubectl"), args...)
}

// startingPod returns the name of a pod that waits for its kubelet, if there is one.
func (in *incident) startingPod() string {
	for _, pod := range in.pods() {
		if pod.Spec.NodeName != "" && pod.Status.Phase == v1.PodPending && pod.DeletionTimestamp == nil {
			return pod.Name
		}
	}
	return ""
}

func (in *incident) untilStarting() (name string) {
	in.until("a pod has a node", func() bool { name = in.startingPod(); return name != "" })
	return name
}

// rollOut plays the kubelet, for one pod at a time. Neither command may end while a pod is left.
func (in *incident) rollOut(target string) {
	ours, kubectl := in.beside(target)
	in.until("both have ended", func() bool {
		name := in.startingPod()
		if name == "" {
			return ours.hasExited() && kubectl.hasExited()
		}
		ours.untilLogs(name + ": scheduled (waiting for the kubelet")
		require.False(in.t, ours.hasExited(), ours.Log())
		require.False(in.t, kubectl.hasExited(), kubectl.Log())
		if strings.HasPrefix(target, "job/") {
			in.setStatus(name, exitsWith(0))
		} else {
			in.setStatus(name, kubeletSays(v1.PodRunning, v1.PodReady))
		}
		return false
	})
	in.succeeds(kubectl.result())
	assert.Contains(in.t, in.succeeds(ours.result()).stdout, `"reached": true`)
}

// failsWith returns the explanation that comes with the failure, if any.
func (in *incident) failsWith(ours *process, reasons ...string) (root explain.RootCause, actions []explain.Action) {
	in.t.Helper()
	r := ours.result()
	require.Equal(in.t, 3, r.code, r.stderr)
	for _, reason := range reasons {
		assert.Contains(in.t, r.stderr[strings.LastIndex(r.stderr, "Error: "):], reason)
	}
	var output struct {
		Explained []struct {
			RootCause explain.RootCause
			Fixes     []explain.Fix
		}
	}
	require.NoError(in.t, json.Unmarshal([]byte(r.stdout), &output))
	for _, g := range output.Explained {
		assert.Contains(in.t, r.stderr, "Root cause for ")
		root = g.RootCause
		for _, fix := range g.Fixes {
			actions = append(actions, fix.Actions...)
		}
	}
	return root, actions
}

func passedDeadline(in *incident) {
	in.create(deploymentOf(1, func(d *appsv1.DeploymentSpec) { d.ProgressDeadlineSeconds = new(int32(3)) }, podtest.Selects("pool", "absent")))
	ours, kubectl := in.beside("deploy/app")
	root, _ := in.failsWith(ours, "passed its progress deadline", "Unschedulable")
	assert.Equal(in.t, explain.NodeAffinity, root.Code)
	assert.Contains(in.t, kubectl.result().stderr, "exceeded its progress deadline")
}

func deadlockedSurge(in *incident) {
	onePerNode := func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{LabelSelector: appSelector(), TopologyKey: v1.LabelHostname}},
		}}
	}
	in.create(deploymentOf(2, nil, onePerNode))
	in.rollOut("deploy/app")
	in.kubectl("set", "image", "deploy/app", "*=new")
	ours, kubectl := in.beside("deploy/app", "--fail-unschedulable-after=2s")
	_, actions := in.failsWith(ours, "unschedulable for too long", "1 of 2 pods are updated", "maxUnavailable comes to 0")
	assert.Contains(in.t, actions, explain.ChangeRollout)
	assert.False(in.t, kubectl.hasExited())
	assert.Contains(in.t, in.run("wait", "-l", "app=app", "--timeout=0").stderr, "give Deployment/app instead")

	in.apply(explain.Fix{Actions: []explain.Action{explain.ChangeRollout}})
	in.rollOut("deploy/app")
}

func refusedByQuota(in *incident, target string, workload ctrlclient.Object) {
	in.create(&v1.ResourceQuota{ObjectMeta: named("tight"), Spec: v1.ResourceQuotaSpec{Hard: v1.ResourceList{v1.ResourcePods: resource.MustParse("0")}}})
	in.until("the quota is in force", func() bool {
		return len(must(in.Client.CoreV1().ResourceQuotas(in.ns).Get(in.ctx, "tight", metav1.GetOptions{}))(in.t).Status.Used) > 0
	})
	in.create(workload)
	ours, kubectl := in.beside(target, "--fail-unschedulable-after=2s")
	root, actions := in.failsWith(ours, "refused for too long", "exceeded quota: tight")
	assert.Equal(in.t, "Quota(tight)", root.String())
	assert.Equal(in.t, []explain.Action{explain.RaiseQuota}, actions)
	assert.False(in.t, kubectl.hasExited())
}

// secondLimit raises a quota as advised, after which the controller's old refusal names the wrong limit.
func secondLimit(in *incident) {
	in.create(&v1.ResourceQuota{ObjectMeta: named("tight"), Spec: v1.ResourceQuotaSpec{Hard: amounts("pods", "0")}})
	in.kubectl("wait", "quota/tight", "--for=jsonpath={.status.used.pods}=0")
	in.create(deploymentOf(2, nil))
	in.kubectl("wait", "deploy/app", "--for=condition=ReplicaFailure")
	in.kubectl("patch", "quota/tight", "-p", `{"spec":{"hard":{"pods":"5","count/pods":"0"}}}`)
	in.until("the quota has counted", func() bool { return strings.Contains(in.kubectl("get", "quota/tight"), "count/pods: 0/0") })
	for _, r := range []result{in.run("explain"), in.run("wait", "deploy/app", "--fail-unschedulable-after=1s")} {
		assert.Contains(in.t, r.stdout+r.stderr, "raise count/pods from 0 to 2.")
	}
}

func fromManifests(in *incident) {
	file := in.file(app("Deployment", "", "v1", "1") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")
	in.kubectl("apply", "-f", file)
	waiting := in.start("wait", "-f", file, "-o", "name")
	waiting.untilLogs("waiting for the kubelet")
	in.setStatus(in.startingPod(), kubeletSays(v1.PodRunning, v1.PodReady))
	assert.Equal(in.t, "Deployment/app\n", in.succeeds(waiting.result()).stdout)
}

func completeJob(in *incident) {
	in.create(jobOf(3, 0))
	in.rollOut("job/app")
	assert.Len(in.t, in.pods(), 3)
	assert.Equal(in.t, "Job/app\n", in.succeeds(in.run("wait", "job/app", "--for=condition=Complete", "--timeout=0", "-o", "name")).stdout)
}

func failedJob(in *incident) {
	in.create(jobOf(1, 0))
	ours, kubectl := in.beside("job/app")
	in.setStatus(in.untilStarting(), exitsWith(7))
	in.failsWith(ours, "BackoffLimitExceeded")
	in.failsWith(in.start("wait", "job/app", "-o", "json"), "BackoffLimitExceeded", "exited with 7")
	in.kubectl("wait", "--for=condition=Failed", "job/app")
	assert.False(in.t, kubectl.hasExited())
}

func jobOutOfTime(in *incident) {
	job := jobOf(1, 0)
	job.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "absent"}
	in.create(job)
	ours := in.start("wait", "job/app", "-o", "json")
	ours.untilLogs("Unschedulable")
	update(in, job, "app", func(j *batchv1.Job) { j.Spec.ActiveDeadlineSeconds = new(int64(1)) })
	root, _ := in.failsWith(ours, "DeadlineExceeded", "Unschedulable")
	assert.Equal(in.t, explain.NodeAffinity, root.Code)
}

func replacedPod(in *incident) {
	in.create(jobOf(1, 1))
	first := in.untilStarting()
	nextSecond()
	in.setStatus(first, exitsWith(1))
	bySelector := in.start("wait", "-l", "app=app", "--for=succeeded", "-o", "name")
	in.rollOut("job/app")
	names := strings.Fields(in.succeeds(bySelector.result()).stdout)
	assert.Len(in.t, names, 1)
	assert.NotContains(in.t, names, in.ns+"/"+first)
}

func manualUpdate(in *incident) {
	in.create(statefulSetOf(appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}))
	first := in.start("wait", "sts/app")
	for range 2 {
		in.setStatus(in.untilStarting(), kubeletSays(v1.PodRunning, v1.PodReady))
	}
	in.succeeds(first.result())
	in.kubectl("set", "image", "sts/app", "*=new")
	ours, kubectl := in.beside("sts/app")
	in.failsWith(ours, "OnDelete")
	assert.NotZero(in.t, kubectl.result().code)
}

func deletedWorkload(in *incident) {
	ours, kubectl := in.beside("deploy/app")
	assert.Equal(in.t, 2, ours.result().code)
	assert.Contains(in.t, ours.Log(), "Deployment/app in namespace "+in.ns+": not found")
	assert.NotZero(in.t, kubectl.result().code)

	in.deploy(1)
	ours = in.start("wait", "deploy/app", "-o", "json")
	ours.untilLogs("waiting for the kubelet")
	in.kubectl("delete", "deploy/app")
	in.failsWith(ours, "it was deleted")
}

func fewRights(in *incident) {
	config := in.user("gate", rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"list", "watch"}})
	in.deploy(1)
	r := in.run("wait", "deploy/app", in.kubeconfig(config), "--fail-unschedulable-after=1m")
	assert.Equal(in.t, 1, r.code)
	assert.Contains(in.t, r.stderr, `Grant "list" on "pods"`)

	ours := in.start("wait", "deploy/app", in.kubeconfig(config))
	ours.untilLogs("its pods are not known")
	in.setStatus(in.untilStarting(), kubeletSays(v1.PodRunning, v1.PodReady))
	in.succeeds(ours.result())
}

func namespaceCalledJob(in *incident) {
	in.kubectl("create", "namespace", "jobs") // The other cases say "job".
	there := &env{in.Cluster, in.t, in.ctx, "jobs"}
	forPod := in.start("wait", "jobs/app", "--for=scheduled", "-o", "name")
	forPod.untilLogs("does not exist yet")
	in.create(jobOf(1, 0))
	assert.Equal(in.t, "Job/app\n", in.run("wait", "jobs/app", "--timeout=0", "-o", "name").stdout)

	there.pod("app")
	assert.Equal(in.t, "jobs/app\n", in.succeeds(forPod.result()).stdout)
	assert.Equal(in.t, "jobs/app\n", in.run("wait", "jobs/app", "--timeout=0", "-o", "name").stdout)
	assert.Equal(in.t, "Job/app\n", in.run("wait", "Job/app", "--timeout=0", "-o", "name").stdout)
}
