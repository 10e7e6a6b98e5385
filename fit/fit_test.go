package fit_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/recent"
)

// Whether a pod fits is compared with the scheduler's own answer, in the test
// module. These tests are about what the model says beyond that.

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func node(name string, options ...func(*v1.Node)) *v1.Node {
	return pt.Node(name, "4", noon, options...)
}

func labelled(key, value string) func(*v1.Node) { return func(n *v1.Node) { n.Labels[key] = value } }

func asks(name v1.ResourceName, amount string) pt.Option {
	return func(p *v1.Pod) {
		p.Spec.Containers[0].Resources.Requests = v1.ResourceList{name: resource.MustParse(amount)}
	}
}

func listens(p *v1.Pod) { p.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80}} }

func web() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
}

func avoidsWeb(p *v1.Pod) {
	p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: "zone", LabelSelector: web()}},
	}}
}

func wantsWeb(p *v1.Pod) {
	p.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: "zone", LabelSelector: web()}},
	}}
}

func spreadsWeb(key string, minDomains int32) pt.Option {
	return func(p *v1.Pod) {
		p.Labels = web().MatchLabels
		p.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
			{TopologyKey: key, MaxSkew: 1, MinDomains: &minDomains, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: web()},
		}
	}
}

func onNode(t *testing.T, model *fit.Cluster, pod *v1.Pod) fit.NodeResult {
	t.Helper()
	result, ok := model.Check(pod).Node("node")
	require.True(t, ok)
	return result
}

func TestBlockersInWords(t *testing.T) {
	runningWeb := pt.Pod("web", pt.Bound, pt.Label("app", "web"))
	rwop := func(c *v1.PersistentVolumeClaim) { c.Spec.AccessModes[0] = v1.ReadWriteOncePod }
	for want, c := range map[string]struct {
		pod     pt.Option
		objects []runtime.Object
	}{
		"the node is cordoned":                                                                    {pt.CPU("1"), []runtime.Object{node("node", pt.Cordoned)}},
		"untolerated taint example.com/starting:NoSchedule":                                       {pt.CPU("1"), []runtime.Object{node("node", pt.Tainted)}},
		`needs zone=b (the node has "a")`:                                                         {pt.Selects("zone", "b"), nil},
		"needs metadata.name=other":                                                               {pt.Pinned("other"), nil},
		"needs 3 cpu, 1500m free (1500m short)":                                                   {pt.CPU("3"), []runtime.Object{pt.Pod("a", pt.Bound, pt.CPU("2500m"))}},
		"needs 1 cpu, 0 free (1 short)":                                                           {pt.CPU("1"), []runtime.Object{pt.Pod("a", pt.Bound, pt.CPU("9"))}},
		"needs 64Gi memory, 65059Mi free (477Mi short)":                                           {asks("memory", "64Gi"), []runtime.Object{pt.Pod("a", pt.Bound, asks("memory", "500M"))}},
		"needs 3 cpu, 2 free (1 short), with room held for Pod/default/a":                         {pt.CPU("3"), []runtime.Object{pt.Pod("a", pt.Nominated, pt.CPU("2"))}},
		"the host port 80/TCP is taken (Pod/default/a)":                                           {listens, []runtime.Object{pt.Pod("b", pt.Bound, listens), pt.Pod("a", pt.Bound, listens)}},
		"zone=a has a pod that it must avoid (Pod/default/web)":                                   {avoidsWeb, []runtime.Object{runningWeb}},
		"zone=a has a pod whose anti-affinity refuses it (Pod/default/a)":                         {pt.Label("app", "web"), []runtime.Object{pt.Pod("a", pt.Bound, avoidsWeb)}},
		`zone=a has no pod that matches "app=web"`:                                                {wantsWeb, nil},
		"the node lacks the label zome, which is the topology key of the pod's spread constraint": {spreadsWeb("zome", 1), nil},
		"the skew would be 2, over the maxSkew of 1: matching pods are 1 in zone=a, and 0 in zone=b": {
			spreadsWeb("zone", 1), []runtime.Object{runningWeb, node("z", labelled("zone", "c")), node("y", labelled("zone", "b"))}},
		"the skew would be 2, over the maxSkew of 1: matching pods are 1 in zone=a, and there are fewer domains than the minDomains of 2": {
			spreadsWeb("zone", 2), []runtime.Object{runningWeb}},
		"the claim does not exist (PersistentVolumeClaim/default/data)": {pt.Claims("data", "data"), nil},
		`the claim is unbound, and its StorageClass "fast" does not exist (PersistentVolumeClaim/default/data)`: {
			pt.Claims("data"), []runtime.Object{pt.Claim("data", "fast")}},
		`the volume needs zone=b (the node has "a") (PersistentVolume/pv)`: {
			pt.Claims("data"), []runtime.Object{pt.Claim("data", "", pt.BoundTo("pv")), pt.Volume("pv", "", "1Gi", pt.TiedTo("zone", "b"))}},
		`another pod uses the ReadWriteOncePod claim "data" (Pod/default/a)`: {
			pt.Claims("data"), []runtime.Object{pt.Claim("data", "", pt.BoundTo("pv"), rwop), pt.Volume("pv", "", "1Gi"), pt.Pod("a", pt.Bound, pt.Claims("data"))}},
	} {
		model := clustergen.Model(append([]runtime.Object{node("node", labelled("zone", "a"))}, c.objects...)...)
		assert.Equal(t, "["+want+"]", fmt.Sprint(onNode(t, model, pt.Pod("pod", c.pod)).Blockers))
	}
}

func TestEveryBlockerIsGivenWithItsFigures(t *testing.T) {
	model := clustergen.Model(node("node", pt.Tainted), pt.Pod("a", pt.Bound, pt.CPU("3"), listens))
	encoded, err := json.Marshal(onNode(t, model, pt.Pod("pod", pt.CPU("2"), listens)))
	require.NoError(t, err)
	assert.JSONEq(t, `{"name":"node","state":"blocked","blockers":[
		{"code":"UntoleratedTaint","detail":"example.com/starting","object":"example.com/starting:NoSchedule"},
		{"code":"InsufficientResource","detail":"cpu","needs":"2","free":"1"},
		{"code":"HostPort","detail":"the host port 80/TCP is taken","object":"Pod/default/a"}]}`, string(encoded))
}

func TestShortfallIsNeverMisstated(t *testing.T) {
	quantity := func(text string) *resource.Quantity { return new(resource.MustParse(text)) }
	for want, b := range map[string]fit.Blocker{
		"needs 15992Mi memory, 15991Mi free (1Mi short)":                 {Detail: "memory", Needs: quantity("16375000Ki"), Free: quantity("16374800Ki")},
		"needs 20000001 example.com/bps, 10000001 free (10000000 short)": {Detail: "example.com/bps", Needs: quantity("20000001"), Free: quantity("10000001")},
	} {
		b.Code = fit.InsufficientResource
		assert.Equal(t, want, b.String())
	}
	assert.Equal(t, "Mine", fit.Blocker{Code: "Mine"}.String())

	withoutPods := fit.New(fit.Options{})
	withoutPods.Set(node("node"))
	b := onNode(t, withoutPods, pt.Pod("pod", pt.CPU("5"))).Blockers[0]
	assert.Nil(t, b.Free)
	assert.Equal(t, "needs 5 cpu, which is more than can be free", b.String())
}

func TestClosestPrefersTheNodesThatThePodWasMeantFor(t *testing.T) {
	pool := labelled("pool", "web")
	model := clustergen.Model(
		node("a-other-pool"), node("b-tainted", pool, pt.Tainted), pt.Node("c-too-small", "1", noon, pool), node("d-cordoned", pool, pt.Cordoned),
		node("e-full", pool), pt.Pod("e", pt.On("e-full"), pt.CPU("4")), node("f-nearly", pool), pt.Pod("f", pt.On("f-nearly"), pt.CPU("2100m")),
	)
	result := model.Check(pt.Pod("pod", pt.CPU("2"), pt.Selects("pool", "web")))
	want := []string{"f-nearly", "e-full", "d-cordoned", "c-too-small", "b-tainted", "a-other-pool"}
	for n := -1; n < 8; n++ {
		names := []string{}
		for _, node := range result.Closest(n) {
			names = append(names, node.Name)
		}
		assert.Equal(t, want[:max(0, min(n, len(want)))], names)
	}
	_, known := result.Node("absent")
	assert.False(t, known)
}

func TestWhatIsNotCheckedIsUnknownAndNamed(t *testing.T) {
	migrated := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "node", Annotations: map[string]string{v1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"}}}
	model := fit.New(fit.Options{Rules: recent.Rules()})
	model.MarkComplete(fit.Kinds()...)
	for _, object := range []runtime.Object{
		node("node"), migrated,
		pt.LateClass("metered", "csi"), pt.Claim("metered", "metered"),
		&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: "csi"}, Spec: storagev1.CSIDriverSpec{StorageCapacity: new(true)}},
		pt.Claim("stripped", "", pt.BoundTo("plain"), func(c *v1.PersistentVolumeClaim) { c.Annotations = nil }), pt.Volume("plain", "", "1Gi"),
		pt.Claim("in-tree", "", pt.BoundTo("ebs")), pt.Volume("ebs", "", "1Gi", pt.TiedTo(v1.LabelFailureDomainBetaZone, "a"), func(pv *v1.PersistentVolume) {
			pv.Spec.AWSElasticBlockStore = &v1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-1"}
		}),
	} {
		model.Set(object)
	}
	for _, c := range []struct {
		named  string
		option pt.Option
	}{
		{"DRA devices", func(p *v1.Pod) { p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu"}} }},
		{`the scheduler "volcano"`, func(p *v1.Pod) { p.Spec.SchedulerName = "volcano" }},
		{"gang", func(p *v1.Pod) { p.Spec.SchedulingGroup = &v1.PodSchedulingGroup{} }},
		{"gang", pt.Label("scheduling.x-k8s.io/pod-group", "train")},
		{"example.com/gpu, which no node lists", asks("example.com/gpu", "1")},
		{"storage capacity of csi", pt.Claims("metered")},
		{volume.AnnBindCompleted, pt.Claims("stripped")},
		{"in-tree", pt.Claims("in-tree")},
	} {
		result := model.Check(pt.Pod("pod", c.option))
		assert.Equal(t, fit.Unknown, result.State(), c.named)
		assert.Contains(t, fmt.Sprint(result.Unchecked()), c.named)
		assert.Equal(t, fit.Blocked, model.Check(pt.Pod("pod", c.option, pt.Selects("a", "b"))).State(), "%s hides no blocker", c.named)
	}
}

func TestUnlistedResourceBlocksOnlyIfTheVerdictNamesIt(t *testing.T) {
	model := clustergen.Model(node("node"))
	for message, want := range map[string]fit.State{
		"0/1 nodes are available: 1 Insufficient example.com/gpu.":                     fit.Blocked,
		"0/1 nodes are available: 1 Insufficient example.com/gpu, 1 Insufficient cpu.": fit.Blocked,
		"0/1 nodes are available: 1 Insufficient example.com/gpu.large.":               fit.Unknown,
		"0/1 nodes are available: 1 cannot allocate all claims.":                       fit.Unknown,
	} {
		assert.Equal(t, want, model.Check(pt.Pod("pod", asks("example.com/gpu", "1"), pt.Verdict(noon), pt.Message(message))).State(), message)
	}
}

func TestNoNodes(t *testing.T) {
	assert.Equal(t, fit.Unknown, fit.New(fit.Options{}).Check(pt.Pod("pod")).State())
	assert.Equal(t, fit.Blocked, clustergen.Model().Check(pt.Pod("pod")).State())
}

func TestPodDoesNotBlockItself(t *testing.T) {
	for _, place := range []pt.Option{pt.Bound, pt.Nominated} {
		pod := pt.Pod("pod", pt.CPU("3"), listens, place)
		model := clustergen.Model(node("node"), pod)
		assert.Equal(t, fit.Fits, model.Check(pod).State())
		assert.Equal(t, fit.Blocked, model.Check(pt.Pod("other", pt.CPU("3"))).State(), "the check has not removed it")
	}
}

func TestNudgeHoldsNoRoom(t *testing.T) {
	model := clustergen.Model(node(record.NudgeNode), pt.Pod("nudged", pt.CPU("4"), func(p *v1.Pod) { p.Status.NominatedNodeName = record.NudgeNode }))
	assert.Equal(t, fit.Fits, model.Check(pt.Pod("pod", pt.CPU("4"))).State())
}

func TestInvalidSelectorBlocksItsOwnPodOnly(t *testing.T) {
	spoil := func(selector *metav1.LabelSelector) { selector.MatchLabels = map[string]string{"not a key": "x"} }
	avoiding := pt.Pod("a", avoidsWeb)
	spoil(avoiding.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector)
	spreading := pt.Pod("b", spreadsWeb("zone", 1))
	spoil(spreading.Spec.TopologySpreadConstraints[0].LabelSelector)
	model := clustergen.Model(node("node", labelled("zone", "a")), pt.With(avoiding, pt.Bound))
	for _, pod := range []*v1.Pod{avoiding, spreading} {
		assert.Contains(t, fmt.Sprint(onNode(t, model, pod).Blockers), "invalid")
	}
	assert.Equal(t, fit.Fits, model.Check(pt.Pod("pod", pt.Label("app", "web"))).State())
}

func TestPlaceTakesRoomAndVolumesInTheCloneOnly(t *testing.T) {
	model := clustergen.Model(
		node("a"), node("b"),
		pt.LateClass("local", volume.NotSupportedProvisioner), pt.Volume("disk", "local", "1Gi", pt.TiedTo(v1.LabelHostname, "a")),
		pt.Claim("first", "local"), pt.Claim("second", "local"), pt.LateClass("cloud", "csi"), pt.Claim("shared", "cloud"),
	)
	first := pt.Pod("first", pt.CPU("3"), pt.Claims("first", "shared"))
	others := []*v1.Pod{pt.Pod("large", pt.CPU("3")), pt.Pod("second", pt.Claims("second")), pt.Pod("sharing", pt.Claims("shared"))}
	fitting := func(model *fit.Cluster) (names []string) {
		for _, pod := range others {
			for node := range model.Check(pod).Nodes(fit.Fits) {
				names = append(names, pod.Name+" on "+node.Name)
			}
		}
		slices.Sort(names)
		return names
	}
	before := fitting(model)
	require.Equal(t, []string{"large on a", "large on b", "second on a", "sharing on a", "sharing on b"}, before)

	trial := model.Clone()
	assert.ErrorContains(t, trial.Place(pt.Pod(""), "a"), "no name")
	assert.ErrorIs(t, trial.Place(first, "c"), fit.ErrNoSuchNode)
	require.NoError(t, trial.Place(first, "a"))
	trial.Set(node("c"))
	assert.Equal(t, []string{"large on b", "large on c", "sharing on a"}, fitting(trial))
	assert.Equal(t, before, fitting(model))
	assert.Empty(t, first.Spec.NodeName)
}
