package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// service is what a generated workload is made from.
type service struct {
	name, kind string
	replicas   int32
	// milliCPU is 0 for a container that states no requests.
	milliCPU, mebibytes int64
	image               string
	options             []pt.Option
	// maxUnavailable is for a Deployment, and is "" for the default, or "Recreate".
	maxUnavailable string
	// backoffLimit is for a Job.
	backoffLimit *int32
	// The rest is for a StatefulSet.
	partition  int32
	isParallel bool
	claimClass string
}

func (v service) with(options ...pt.Option) service {
	v.options = slices.Concat(v.options, options)
	return v
}

func (v service) object() ctrlclient.Object {
	options := []pt.Option{pt.Label("app", v.name)}
	if v.milliCPU > 0 {
		options = append(options, sized(v.milliCPU, v.mebibytes))
	}
	pod := template(append(options, v.options...)...)
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	pod.Spec.Containers[0].Image = cmp.Or(v.image, "app:1")
	selector, apps := &metav1.LabelSelector{MatchLabels: map[string]string{"app": v.name}}, metav1.TypeMeta{APIVersion: "apps/v1", Kind: v.kind}
	switch v.kind {
	case "Deployment":
		d := &appsv1.Deployment{TypeMeta: apps, ObjectMeta: named(v.name), Spec: appsv1.DeploymentSpec{Replicas: &v.replicas, Selector: selector, Template: pod}}
		switch v.maxUnavailable {
		case "":
		case "Recreate":
			d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		default:
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.Parse(v.maxUnavailable))}
		}
		return d
	case "StatefulSet":
		set := &appsv1.StatefulSet{TypeMeta: apps, ObjectMeta: named(v.name), Spec: appsv1.StatefulSetSpec{Replicas: &v.replicas, Selector: selector, Template: pod}}
		if v.isParallel {
			set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		}
		if v.partition > 0 {
			set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &v.partition}
		}
		if v.claimClass != "" {
			set.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{ObjectMeta: named("data"), Spec: pt.Claim("", v.claimClass).Spec}}
		}
		return set
	case "DaemonSet":
		return &appsv1.DaemonSet{TypeMeta: apps, ObjectMeta: named(v.name), Spec: appsv1.DaemonSetSpec{Selector: selector, Template: pod}}
	default:
		pod.Spec.RestartPolicy = v1.RestartPolicyNever
		spec := batchv1.JobSpec{Parallelism: &v.replicas, Completions: new(2 * v.replicas), BackoffLimit: v.backoffLimit, Template: pod}
		return &batchv1.Job{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, ObjectMeta: named(v.name), Spec: spec}
	}
}

// blueprint is a generated cluster, and a change to one of its workloads.
type blueprint struct {
	*rand.Rand
	nodes []*v1.Node
	// nodeCPU is the size of the general nodes, of which there are generalNodes in zones.
	nodeCPU             int64
	generalNodes, zones int
	// equipment is there from the start: devices, storage and classes.
	equipment []ctrlclient.Object
	// bystanders run before anything else.
	bystanders []service
	// before, if set, runs before policies come and nodes are cordoned. Then come rivals, and each of versions in turn.
	before   *service
	policies []ctrlclient.Object
	cordoned []string
	rivals   []service
	versions []service
	// chore is set if only a person can mend the fault.
	chore *chore
}

// chore is some words of a fix's manual step, and what a person does on reading that.
type chore struct {
	words string
	do    func(*site)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// newBlueprint returns a healthy cluster, and a workload that will usually fit it.
func newBlueprint(seed int) *blueprint {
	b := &blueprint{Rand: rand.New(rand.NewPCG(uint64(seed), 22))}
	b.nodeCPU, b.generalNodes = oneOf[int64](b.Rand, 4000, 4000, 8000), 2+b.IntN(4)
	b.zones = 1 + b.IntN(min(3, b.generalNodes))
	b.addPool("general", b.generalNodes, b.nodeCPU)
	if b.IntN(3) > 0 {
		everywhere := func(p *v1.Pod) { p.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} }
		b.bystanders = append(b.bystanders, service{name: "agent", kind: "DaemonSet", milliCPU: oneOf[int64](b.Rand, 100, 200, 300), mebibytes: 64}.with(everywhere))
	}
	for i := range 1 + b.IntN(2) {
		other := service{name: fmt.Sprint("other-", i), kind: "Deployment", replicas: int32(1 + b.IntN(b.generalNodes)), milliCPU: b.nodeCPU / oneOf[int64](b.Rand, 4, 8, 10), mebibytes: 256}
		if b.IntN(3) == 0 {
			other = other.with(pt.Avoids(other.name, v1.LabelHostname))
		}
		b.bystanders = append(b.bystanders, other.with(pt.Selects("pool", "general")))
	}

	app := service{name: "app", replicas: int32(3 + b.IntN(5)), milliCPU: oneOf[int64](b.Rand, 250, 400, 500, 750), mebibytes: oneOf[int64](b.Rand, 128, 256, 512)}
	switch app.kind = oneOf(b.Rand, "Deployment", "Deployment", "Deployment", "Deployment", "Deployment", "Deployment", "StatefulSet", "StatefulSet", "StatefulSet", "DaemonSet", "Job"); app.kind {
	case "Deployment":
		app.maxUnavailable = oneOf(b.Rand, "", "", "", "0", "1", "Recreate")
	case "StatefulSet":
		app.isParallel, app.claimClass = b.IntN(3) == 0, oneOf(b.Rand, "", diskClass)
	}
	switch rule := b.IntN(6); {
	case app.kind == "DaemonSet":
	case rule == 0:
		app.replicas = min(app.replicas, int32(b.generalNodes))
		app = app.with(pt.Avoids("app", v1.LabelHostname))
	case rule == 1:
		app = app.with(pt.Spreads("app", zone))
	}
	if b.versions = []service{app}; app.kind != "Job" && b.IntN(2) == 0 {
		b.before = &app
	}
	return b
}

// app is the workload as it is to become.
func (b *blueprint) app() *service { return &b.versions[0] }

func (b *blueprint) isScalable() bool { return b.app().kind != "DaemonSet" }

// edit changes the workload's pods. It returns true, for a fault to return.
func (b *blueprint) edit(options ...pt.Option) bool {
	*b.app() = b.app().with(options...)
	return true
}

func (b *blueprint) addPool(name string, count int, milliCPU int64, options ...func(*v1.Node)) {
	for i := range count {
		own := []func(*v1.Node){pool(name), inZone(fmt.Sprint("zone-", i%b.zones)), pt.Allocatable(v1.ResourceMemory, fmt.Sprint(4*milliCPU/1000, "Gi"))}
		b.nodes = append(b.nodes, pt.Node(fmt.Sprint(name, "-", i), fmt.Sprint(milliCPU, "m"), time.Now(), append(own, options...)...))
	}
}

func amounts(pairs ...string) v1.ResourceList {
	list := v1.ResourceList{}
	for pair := range slices.Chunk(pairs, 2) {
		list[v1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return list
}

func (b *blueprint) addQuota(name string, hard v1.ResourceList) {
	b.policies = append(b.policies, &v1.ResourceQuota{ObjectMeta: named(name), Spec: v1.ResourceQuotaSpec{Hard: hard}})
}

func (b *blueprint) addLimits(name string, item v1.LimitRangeItem) {
	item.Type = cmp.Or(item.Type, v1.LimitTypeContainer)
	b.policies = append(b.policies, &v1.LimitRange{ObjectMeta: named(name), Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{item}}})
}

// shortWhile is long enough for the controllers and the scheduler to act on a change, on a busy machine.
const shortWhile = 2500 * time.Millisecond

// prepare stages all of a blueprint but its versions. It returns false if the workloads that are to be healthy do not fit.
func (s *site) prepare(b *blueprint) bool {
	for _, node := range b.nodes {
		node.Status.NodeInfo.KubeletVersion = s.Version
		s.create(node)
	}
	s.equip(b.equipment)
	var healthy []ctrlclient.Object
	for _, other := range b.bystanders {
		object := other.object()
		object.SetNamespace(s.elsewhere.ns)
		s.elsewhere.create(object)
		if healthy = append(healthy, object); !s.within(2*shortWhile, func() bool { return s.runsWhole(healthy...) }) {
			return false
		}
	}
	if b.before != nil {
		s.applyObjects(b.before.object())
		if !s.within(shortWhile, func() bool { return s.runsWhole(b.before.object()) }) {
			return false
		}
	}
	s.create(b.policies...)
	s.until("the quotas have been counted", func() bool {
		quotas := must(s.Client.CoreV1().ResourceQuotas(s.ns).List(s.ctx, metav1.ListOptions{}))(s.t).Items
		return !slices.ContainsFunc(quotas, func(q v1.ResourceQuota) bool { return len(q.Status.Used) < len(q.Spec.Hard) })
	})
	if len(b.cordoned) > 0 {
		s.kubectl(append([]string{"cordon"}, b.cordoned...)...)
	}
	for _, rival := range b.rivals {
		s.elsewhere.create(rival.object())
		s.within(shortWhile/2, func() bool { return false })
	}
	return true
}

// manifestOf writes objects to a file.
func (s *site) manifestOf(objects ...ctrlclient.Object) string {
	var documents []string
	for _, object := range objects {
		documents = append(documents, string(must(yaml.Marshal(object))(s.t)))
	}
	return s.file(strings.Join(documents, "---\n"))
}

func (s *site) applyObjects(objects ...ctrlclient.Object) {
	s.kubectl("apply", "--validate=false", "-f", s.manifestOf(objects...))
}
