package main

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// podsPerNode is how many the large cluster runs on each.
const podsPerNode = 30

// scenarios measures plan --drain and check on the large cluster, and check on a tenth of that too.
func (b *bench) scenarios(ctx context.Context) {
	s := samples{}
	b.populate(ctx, fleetSize/10)
	for range b.runs {
		b.checkAll(ctx, s, "tenth")
	}
	b.populate(ctx, fleetSize)
	for range b.runs {
		s.add("explain", b.seconds(ctx, b.ours, "explain", "-A"))
		s.add("drain", b.seconds(ctx, b.ours, "plan", "--drain", "node-0"))
		b.checkAll(ctx, s, "check")

		informer := b.start(b.command(ctx, b.baseline, "all-pods"))
		informer.number()
		s.add("informer", time.Since(informer.started).Seconds())
		s.add("informer peak", informer.peakBytes())
		informer.Kill()
	}
	printRow("`plan --drain` of one node, 150,000 pods on 5,000 nodes with their workloads and budgets", s.median("drain"), "`explain -A`", s.median("explain"), seconds, atMost(1.2))
	printRow("`check -A`, same cluster", s.median("check"), "all-pods informer", s.median("informer"), seconds, atMost(2))
	printRow("the same: peak memory", s.median("check peak"), "all-pods informer", s.median("informer peak"), bytes, atMost(1.0/10))
	printRow("the same: CPU", s.median("check cpu"), "a tenth of the cluster", s.median("tenth cpu"), seconds, atMost(15))
	printRow("the same: items found", s.median("check items"), "a tenth of the cluster", s.median("tenth items"), whole, target{})
}

// populate grows the cluster to some nodes, with their pods. Each workload gets a Deployment and a budget, and every fifth an autoscaler that may double it.
func (b *bench) populate(ctx context.Context, nodes int) {
	pattern := b.running.object
	running := *b.running
	running.count = 0 // All pods are written again, with their new nodes.
	running.object = func(i int) runtime.Object {
		pod := pattern(i).(*v1.Pod)
		pod.Spec.NodeName = fmt.Sprint("node-", (i+i/nodes)%nodes)
		return pod
	}
	running.resize(ctx, podsPerNode*nodes)
	b.running.count = running.count
	b.pending.resize(ctx, nodes/5)
	b.fleet.resize(ctx, nodes)

	ctrllog.SetLogger(logr.Discard())
	client := must(ctrlclient.New(b.Config, ctrlclient.Options{}))
	replicas := int32(podsPerNode * nodes / workloads)
	for w := range workloads {
		pod := pattern(w).(*v1.Pod)
		meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Labels[appLabel]}
		template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
		template.Spec.NodeName = ""
		delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		objects := []ctrlclient.Object{
			&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: ownPods(pod), Template: template}},
			&policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: ownPods(pod), MaxUnavailable: new(intstr.FromString("10%"))}},
		}
		if w%5 == 0 {
			target := autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: meta.Name}
			objects = append(objects, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: meta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: target, MaxReplicas: 2 * replicas}})
		}
		for _, object := range objects {
			check(ctrlclient.IgnoreNotFound(client.Delete(ctx, object)))
			check(client.Create(ctx, object))
		}
	}
}

// checkAll reads the peak memory at the first line of the output. The rest is more than a pipe holds, so the process is still there.
func (b *bench) checkAll(ctx context.Context, s samples, name string) {
	c := b.start(b.command(ctx, b.ours, "check", "-A", "-o", "json"))
	defer c.Kill()
	c.out.Scan()
	s.add(name, time.Since(c.started).Seconds())
	s.add(name+" peak", c.peakBytes())
	s.add(name+" cpu", c.cpuSeconds())
	text := append([]byte{}, c.out.Bytes()...)
	for c.out.Scan() {
		text = append(text, c.out.Bytes()...)
	}
	s.add(name+" items", float64(itemsOfWholeCheck(text, c)))
}
