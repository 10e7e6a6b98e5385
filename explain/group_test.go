package explain_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/explain"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func TestRequestsOfPodsThatShareMemory(t *testing.T) {
	pod := pt.Pod("a", pt.CPU("333m"))
	pod.Spec.Containers[0].Resources.Requests[v1.ResourceMemory] = resource.MustParse("4Ei")
	sibling := func(change func(*v1.PodSpec)) *v1.Pod {
		p := &v1.Pod{Spec: pod.Spec}
		change(&p.Spec)
		return p
	}
	cpu := v1.ResourceList{v1.ResourceCPU: resource.MustParse("1")}
	total := explain.Requests([]*v1.Pod{
		pod, pod, sibling(func(*v1.PodSpec) {}),
		sibling(func(s *v1.PodSpec) { s.Overhead = cpu }),
		sibling(func(s *v1.PodSpec) { s.Resources = &v1.ResourceRequirements{Requests: cpu} }),
		sibling(func(s *v1.PodSpec) {
			s.InitContainers = []v1.Container{{Resources: v1.ResourceRequirements{Requests: cpu}}}
		}),
		sibling(func(s *v1.PodSpec) { s.Containers = s.Containers[:0] }),
	})
	assert.Equal(t, "4332m", total.Cpu().String())
	assert.Equal(t, 6*float64(1<<62), total.Memory().AsFloat64Slow())
	assert.Equal(t, "333m", pod.Spec.Containers[0].Resources.Requests.Cpu().String())
}

func TestGroups(t *testing.T) {
	web := func(name, hash string, options ...pt.Option) *v1.Pod {
		return pt.With(pt.Pod(name, pt.Owner("ReplicaSet", "web-"+hash), pt.Label("pod-template-hash", hash), pt.CPU("500m"), pt.Verdict(noon)), options...)
	}
	var got []string
	for _, g := range explain.Groups([]*v1.Pod{
		pt.Pod("bare-set", pt.Owner("ReplicaSet", "a-b"), pt.Verdict(noon), pt.Message("")),
		web("new", "aaa"), web("reset", "bbb", pt.Outstanding(noon.Add(-time.Hour), noon)), web("bound", "aaa", pt.Bound),
		web("other-cause", "aaa", pt.Message("no nodes available to schedule pods")), web("other-namespace", "aaa", pt.In("z")),
	}, nil) {
		got = append(got, fmt.Sprintf("%s %s %v %s %s %s", g.Namespace, g.Workload, pt.Names(g.Pods), g.Causes[0], g.Requests.Cpu(), g.Since.UTC().Format("15h")))
	}
	assert.Equal(t, []string{
		"default Deployment/web [new reset] InsufficientResource(cpu) 1 11h",
		"default ReplicaSet/a-b [bare-set] Other 0 12h",
		"default Deployment/web [other-cause] NoNodes 500m 12h",
		"z Deployment/web [other-namespace] InsufficientResource(cpu) 500m 12h",
	}, got)
}

func TestRequestsAreCountedAsTheSchedulerDoes(t *testing.T) {
	cpu := func(amount string) v1.ResourceRequirements {
		return v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse(amount)}}
	}
	pod := pt.Pod("pod", pt.CPU("1"), func(p *v1.Pod) {
		p.Spec.InitContainers = []v1.Container{{Resources: cpu("2"), RestartPolicy: new(v1.ContainerRestartPolicyAlways)}, {Resources: cpu("4")}}
		p.Spec.Overhead = cpu("100m").Requests
	})
	before := pod.DeepCopy()
	assert.Equal(t, "12200m", new(explain.Requests([]*v1.Pod{pod, pod})[v1.ResourceCPU]).String())
	assert.Equal(t, before, pod)
}

func TestGroupsAdvisesFromTheNodesAlone(t *testing.T) {
	nodes := []*v1.Node{pt.Node("small", "6", noon), pt.Node("large", "64", noon, pt.Tainted)}
	verdict := pt.Verdict(noon)
	for says, c := range map[string]struct {
		options []pt.Option
		helps   explain.Answer
	}{
		"Add a node like small":                                  {[]pt.Option{verdict, pt.CPU("3")}, explain.Yes},
		"a pod asks for 5 cpu":                                   {[]pt.Option{verdict, pt.CPU("5")}, explain.Unknown}, // DaemonSets may take the rest.
		"asks for 8 cpu; the largest node that it may use has 6": {[]pt.Option{verdict, pt.CPU("8")}, explain.Unknown},
		"no node advertises any":                                 {[]pt.Option{verdict, asks("a.io/gpu", "1"), says("Insufficient a.io/gpu")}, explain.Unknown},
		"no node has the label gpu=yes":                          {[]pt.Option{verdict, pt.Selects("gpu", "yes")}, explain.Unknown},
		"pinned to the node small":                               {[]pt.Option{verdict, pt.Pinned("small")}, explain.No},
		"pinned to the node lost, which no longer exists":        {[]pt.Option{verdict, pt.Pinned("lost")}, explain.No},
		"nominated for the node node, which no longer exists":    {[]pt.Option{verdict, pt.Nominated}, explain.Yes},
		"example.com/gate":                                       {[]pt.Option{pt.Gated}, explain.No},
		`"default-scheduler" has not answered`:                   {nil, explain.Unknown},
		`reason "Waiting"`:                                       {[]pt.Option{pt.Condition(v1.ConditionFalse, "Waiting", noon)}, explain.Unknown},
		`"persistentvolumeclaim "data" not found"`:               {[]pt.Option{verdict, pt.CPU("8"), says(`persistentvolumeclaim "data" not found`)}, explain.No},
	} {
		pods := []*v1.Pod{pt.Pod("pod", c.options...)}
		groups := explain.Groups(pods, nodes)
		assert.Equal(t, c.helps, groups[0].NewNodeHelps, says)
		assert.Contains(t, words(groups)[0], says)
		assert.Nil(t, groups[0].Fit)

		blind := explain.Groups(pods, nil)
		assert.NotContains(t, words(blind)[0], "no longer exists", "unknown nodes are not missing nodes")
		assert.NotEqual(t, explain.Yes, blind[0].NewNodeHelps, "a message alone cannot show that")
	}
}

func TestRevisionsThatDifferAreApartAndJobsOfACronJobTogether(t *testing.T) {
	due := func(minutes int64) string { return fmt.Sprint("report-", noon.Unix()/60+minutes) }
	var got []string
	for _, g := range explain.Groups([]*v1.Pod{
		stuck("a", replicaOf("web", "one"), pt.CPU("1")), stuck("b", replicaOf("web", "two"), pt.CPU("2")), stuck("c", replicaOf("web", "three"), pt.CPU("1")),
		stuck("d", pt.Owner("Job", due(-1)), pt.Created(noon)), stuck("e", pt.Owner("Job", due(0)), pt.Created(noon)),
		stuck("f", pt.Owner("Job", "backup-20260102"), pt.Created(noon)),
	}, nil) {
		got = append(got, fmt.Sprint(g.Workload, " ", g.Revision, pt.Names(g.Pods)))
	}
	assert.ElementsMatch(t, []string{"Deployment/web one[a c]", "Deployment/web two[b]", "CronJob/report [d e]", "Job/backup-20260102 [f]"}, got)
}

func TestNoZoneIsNamedOnAGuess(t *testing.T) {
	nodes := []*v1.Node{node("a", pt.NodeLabel(zone, "a")), node("b", pt.NodeLabel(zone, "b"))}
	for _, option := range []pt.Option{pt.Claims("data"), pt.Spreads("web", zone), pt.Avoids("web", zone)} {
		g := explain.Groups([]*v1.Pod{stuck("p", option)}, nodes)[0]
		assert.Equal(t, explain.Unknown, g.NewNodeHelps)
		for _, fix := range g.Fixes {
			assert.Empty(t, fix.Like, fix.Text)
		}
	}
}
