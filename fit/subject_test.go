package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// spreadsSecond puts a soft constraint before a hard one.
func spreadsSecond(app, key string) pt.Option {
	return func(p *v1.Pod) {
		*p = *pt.With(p, pt.Label("app", "web"), pt.Spreads("web", "row"), pt.Spreads(app, key))
		p.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = v1.ScheduleAnyway
	}
}

func TestBlockersCarryTheirSubjects(t *testing.T) {
	type objects = []runtime.Object
	const invalid = "not a value"
	other := types.NamespacedName{Namespace: "default", Name: "other"}
	running := func(options ...pt.Option) *v1.Pod { return pt.With(pt.Pod(other.Name, pt.Bound), options...) }
	runningWeb := running(pt.Label("app", "web"))

	tainted := node("node", pt.Taint("first", "1"), pt.Taint("second", "2"))
	tainted.Spec.Taints[1].TimeAdded = &metav1.Time{Time: noon}
	twoPorts := func(p *v1.Pod) { p.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 79}, {HostPort: 80}} }
	unknowable := pt.Term("web", "zone")
	unknowable.NamespaceSelector = web()
	disk := func(p *v1.Pod) {
		p.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{ISCSI: &v1.ISCSIVolumeSource{IQN: "disk"}}}}
	}

	twoClaims := pt.Claims("first", "second")
	second := func(options ...func(*v1.PersistentVolume)) objects {
		return objects{pt.Claim("second", "", pt.BoundTo("pv")), pt.Volume("pv", "", "1Gi", options...)}
	}
	inZoneB := func(pv *v1.PersistentVolume) { pv.Labels = map[string]string{v1.LabelTopologyZone: "b"} }
	ofDriver := func(pv *v1.PersistentVolume) {
		pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: "csi", VolumeHandle: "pv"}
	}
	exclusive := pt.Claim("second", "", pt.BoundTo("pv"), func(c *v1.PersistentVolumeClaim) { c.Spec.AccessModes[0] = v1.ReadWriteOncePod })
	strict := &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: "csi"}, Spec: storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: new(true)}}
	full := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: storagev1.CSINodeSpec{
		Drivers: []storagev1.CSINodeDriver{{Name: "csi", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(0))}}},
	}}

	for name, c := range map[string]struct {
		pod     pt.Option
		objects objects
		want    fit.Subject
	}{
		"taint":                         {pt.Tolerates("first", "1"), objects{tainted}, fit.Subject{Taint: v1.Taint{Key: "second", Value: "2", Effect: v1.TaintEffectNoSchedule}}},
		"room held for a nominated pod": {pt.CPU("3"), objects{pt.Pod(other.Name, pt.Nominated, pt.CPU("2"))}, fit.Subject{Pod: other}},
		"host port":                     {twoPorts, objects{running(listens)}, fit.Subject{Pod: other, HostPort: 80}},
		"skew":                          {spreadsSecond("web", "zone"), objects{runningWeb, node("b", labelled("zone", "b"))}, fit.Subject{Term: 2}},
		"spread without its label":      {spreadsSecond("web", "rack"), nil, fit.Subject{Term: 2}},
		"invalid spread":                {spreadsSecond(invalid, "zone"), nil, fit.Subject{Term: 2}},
		"affinity without a partner": {
			pt.JoinsAll(pt.Term("web", v1.LabelTopologyZone), pt.Term("web", "zone")),
			objects{node("b", labelled("zone", "b"), labelled(v1.LabelTopologyZone, "a")), pt.With(runningWeb, pt.On("b"))}, fit.Subject{Term: 2},
		},
		"affinity without its label":            {pt.JoinsAll(pt.Term("web", "zone"), pt.Term("web", "rack")), objects{runningWeb}, fit.Subject{Term: 2}},
		"invalid affinity":                      {pt.JoinsAll(pt.Term("web", "zone"), pt.Term(invalid, "zone")), nil, fit.Subject{Term: 2}},
		"anti-affinity":                         {pt.AvoidsAll(pt.Term("db", "zone"), pt.Term("web", "zone")), objects{runningWeb}, fit.Subject{Pod: other, Term: 2}},
		"anti-affinity after an unchecked term": {pt.AvoidsAll(unknowable, pt.Term("web", "zone")), objects{runningWeb}, fit.Subject{Pod: other, Term: 2}},
		"another pod's anti-affinity":           {pt.Label("app", "web"), objects{running(avoidsWeb)}, fit.Subject{Pod: other}},
		"missing claim":                         {twoClaims, nil, fit.Subject{Claim: "second"}},
		"late claim":                            {twoClaims, objects{pt.Claim("second", "local"), pt.LateClass("local", volume.NotSupportedProvisioner)}, fit.Subject{Claim: "second"}},
		"volume's affinity":                     {twoClaims, second(pt.TiedTo("zone", "b")), fit.Subject{Claim: "second"}},
		"volume's zone":                         {twoClaims, second(inZoneB), fit.Subject{Claim: "second"}},
		"ReadWriteOncePod":                      {twoClaims, append(second(), exclusive, running(pt.Claims("second"))), fit.Subject{Pod: other, Claim: "second"}},
		"disk":                                  {disk, objects{running(disk)}, fit.Subject{Pod: other}},
		"missing driver":                        {twoClaims, append(second(ofDriver), strict), fit.Subject{Driver: "csi"}},
		"attach limit":                          {twoClaims, append(second(ofDriver), full), fit.Subject{Driver: "csi"}},
	} {
		t.Run(name, func(t *testing.T) {
			model := fit.New(fit.Options{})
			model.Set(node("node", labelled("zone", "a"), labelled(v1.LabelTopologyZone, "a")))
			model.Set(pt.Claim("first", "", pt.BoundTo("plain")))
			model.Set(pt.Volume("plain", "", "1Gi"))
			for _, object := range c.objects {
				model.Set(object)
			}
			model.MarkComplete(fit.Nodes, fit.Pods, fit.PersistentVolumeClaims, fit.PersistentVolumes, fit.StorageClasses, fit.CSINodes)

			var subjects []fit.Subject
			for _, b := range onNode(t, model, pt.Pod("pod", c.pod)).Blockers {
				subjects = append(subjects, b.Subject)
			}
			assert.Equal(t, []fit.Subject{c.want}, subjects)
		})
	}
}

func TestATieIsEqualToTheBlockerOnANode(t *testing.T) {
	promised := pt.Claim("data", "cloud")
	metav1.SetMetaDataAnnotation(&promised.ObjectMeta, volume.AnnSelectedNode, "elsewhere")
	model := clustergen.Model(node("node"), promised, pt.LateClass("cloud", "csi"))
	pod := pt.Pod("pod", pt.Claims("data"))
	assert.Equal(t, onNode(t, model, pod).Blockers, model.Check(pod).OnAnyNewNode())
}
