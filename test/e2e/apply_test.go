package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// newRelease returns a healthy cluster, and manifests that may or may not run there.
func newRelease(seed, attempt int) (b *blueprint, workloads []ctrlclient.Object, traits []string) {
	b = newBlueprint(seed + 10_000*attempt)
	app := b.app()
	sometimes := func(oneIn int, trait string) bool {
		if b.IntN(oneIn) > 0 {
			return false
		}
		traits = append(traits, trait)
		return true
	}
	if sometimes(3, "fields with defaults") {
		*app = app.with(withDefaultedFields)
		if b.before != nil && !sometimes(2, "those are new") {
			*b.before = *app
		}
		if b.before != nil && sometimes(3, "no probe any more") {
			*app = app.with(func(p *v1.Pod) { p.Spec.Containers[0].ReadinessProbe = nil })
		}
	}
	if b.before != nil && sometimes(2, "a new image") {
		app.image = "app:2"
	}
	if sometimes(2, "another count") {
		app.replicas = int32(1 + b.IntN(14))
	}
	if sometimes(2, "another size") {
		app.milliCPU = b.nodeCPU * oneOf[int64](b.Rand, 10, 20, 25, 30, 40, 60) / 100
	}
	if sometimes(8, "a tainted pool") {
		b.addPool("batch", b.zones, b.nodeCPU, pt.Taint("batch", "yes"))
		*app = app.with(pt.Selects("pool", "batch"), pt.Tolerates("batch", oneOf(b.Rand, "yes", "yes", "no")))
	}
	if sometimes(3, "a quota") {
		pods := max(1, int64(app.replicas)+b.Int64N(5)-1)
		b.addQuota("team", oneOf(b.Rand,
			amounts("pods", fmt.Sprint(pods)), amounts("requests.cpu", fmt.Sprint(pods*app.milliCPU, "m")), amounts("requests.memory", fmt.Sprint(pods*app.mebibytes, "Mi")),
			amounts("requests.storage", fmt.Sprint(pods, "Gi"), "count/replicasets.apps", "1"), amounts("limits.cpu", "100"),
		))
		if sometimes(4, "a scope") {
			scope := oneOf(b.Rand, v1.ResourceQuotaScopeTerminating, v1.ResourceQuotaScopeNotTerminating)
			quota := b.policies[0].(*v1.ResourceQuota)
			quota.Spec.Scopes, quota.Spec.Hard = []v1.ResourceQuotaScope{scope}, amounts("pods", fmt.Sprint(pods-1))
		}
	}
	if sometimes(5, "a LimitRange") {
		b.addLimits("bounds", oneOf(b.Rand,
			v1.LimitRangeItem{Max: amounts("cpu", "1")}, v1.LimitRangeItem{Min: amounts("memory", "200Mi")},
			v1.LimitRangeItem{Type: v1.LimitTypePersistentVolumeClaim, Max: amounts("storage", oneOf(b.Rand, "512Mi", "2Gi"))},
		))
	}
	if shared.Minor >= 34 && sometimes(5, "devices") {
		b.addGPUs("general", 1+b.IntN(4))
		*app = app.with(pt.DevicesFrom(gpuTemplate))
	}
	if b.isScalable() && sometimes(6, "pods that only hold room") {
		b.rivals = append(b.rivals, b.filler(b.withPriority(-10, v1.PreemptNever)))
	}
	workloads = []ctrlclient.Object{app.object()}
	if sometimes(3, "a second workload") {
		second := service{name: "second", kind: oneOf(b.Rand, "Deployment", "StatefulSet", "Job"), replicas: int32(1 + b.IntN(4)), milliCPU: oneOf[int64](b.Rand, 100, 500, 1000, 1500), mebibytes: 128}
		workloads = append(workloads, second.object())
	}
	return b, workloads, traits
}

// withDefaultedFields gives a pod much that the API server fills in.
func withDefaultedFields(p *v1.Pod) {
	c := &p.Spec.Containers[0]
	c.Ports = []v1.ContainerPort{{ContainerPort: 53, Protocol: v1.ProtocolTCP}, {ContainerPort: 53, Protocol: v1.ProtocolUDP}}
	c.ReadinessProbe = &v1.Probe{ProbeHandler: v1.ProbeHandler{HTTPGet: &v1.HTTPGetAction{Port: intstr.FromInt32(53)}}}
	name := &v1.ObjectFieldSelector{FieldPath: "metadata.name"}
	c.Env = []v1.EnvVar{{Name: "NAME", ValueFrom: &v1.EnvVarSource{FieldRef: name}}}
	p.Spec.ServiceAccountName = "default" // A token needs one, and these servers give none.
	p.Spec.Volumes = []v1.Volume{
		{Name: "own", VolumeSource: v1.VolumeSource{DownwardAPI: &v1.DownwardAPIVolumeSource{Items: []v1.DownwardAPIVolumeFile{{Path: "name", FieldRef: name}}}}},
		{Name: "token", VolumeSource: v1.VolumeSource{Projected: &v1.ProjectedVolumeSource{Sources: []v1.VolumeProjection{{ServiceAccountToken: &v1.ServiceAccountTokenProjection{Path: "t"}}}}}},
		{Name: "logs", VolumeSource: v1.VolumeSource{HostPath: &v1.HostPathVolumeSource{Path: "/var/log"}}},
	}
}

func TestPlanAgreesWithWhatApplyingBrings(t *testing.T) {
	t.Parallel()
	var outcomes tally
	inParallel(t, *manifests, func(s *site, seed int) {
		b, workloads, traits := newRelease(seed, 0)
		for attempt := 1; !s.prepare(b); attempt++ {
			require.Less(s.t, attempt, 20)
			s.sweep()
			b, workloads, traits = newRelease(seed, attempt)
		}
		file := s.manifestOf(workloads...)
		plan := s.run("plan", "--add", file, "--fail-if-short")
		require.Contains(s.t, []int{0, 3}, plan.code, plan.stderr)

		stillness := 2 * shortWhile
		if plan.code == 0 {
			stillness = controllerBackoff
		}
		isApplied := s.spawn(filepath.Join(s.Bin, "kubectl"), "apply", "--validate=false", "-f", file).result().code == 0
		runs := isApplied && s.within(stillness, func() bool { return s.runsWhole(workloads...) })
		outcome := map[[2]bool]string{{true, true}: "passed, and ran", {false, false}: "failed, and stuck", {true, false}: "false pass", {false, true}: "false alarm"}[[2]bool{plan.code == 0, runs}]
		outcomes.add("manifests", outcome)
		if runs != (plan.code == 0) {
			s.t.Logf("%s: %s with %q\n%s%s%s", outcome, b.app().kind, traits, plan.stdout, plan.stderr, s.kubectl("get", "pods,quota", "-A", "-o", "wide"))
		}
	})
	outcomes.log(t)
	assert.LessOrEqual(t, float64(outcomes.counts["false pass"]+outcomes.counts["false alarm"]), 0.02*float64(*manifests))
}
