package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// Each churn lasts a multiple of the longest pause between the monitor's passes, and of the Go runtime's
	// period of forced collections. So each side pays its share of both, if neither is under way at the start.
	churnFor    = 4 * time.Minute
	incidentFor = 2 * time.Minute
	quietBefore = 15 * time.Second
	// Each tick replaces two running pods, in five writes each, and has two nodes report their status.
	churnTick   = 100 * time.Millisecond
	perTick     = 2
	scrapeEvery = 30 * time.Second
	// stuckEvery is how often a stuck pod changes.
	stuckEvery = time.Second
)

// followCluster runs `monitor --fit` and an all-pods informer side by side, under the same churn.
func (b *bench) followCluster(ctx context.Context) {
	s := samples{}
	b.pending.resize(ctx, 1_000)
	b.running.resize(ctx, 150_000)
	b.fleet.resize(ctx, fleetSize)
	for range b.runs {
		m := b.firstAnswers(ctx, s)
		informer := b.start(b.command(ctx, b.baseline, "all-pods"))
		informer.number()
		s.add("informer ready", time.Since(informer.started).Seconds())
		s.add("informer peak", informer.peakBytes()) // Churn can only raise it.

		measure := func(name string, duration time.Duration, changeStuck func(i int) runtime.Object) {
			ours, theirs := m.cpuSeconds(), informer.cpuSeconds()
			b.churn(ctx, func(elapsed time.Duration) bool { return elapsed >= duration }, changeStuck, m)
			s.add(name, m.cpuSeconds()-ours)
			s.add("informer "+name, informer.cpuSeconds()-theirs)
			if timeInHeader(ctx, m, "plan", "Last-Modified").Before(time.Now().Add(-duration)) {
				check(errors.New("the monitor made no pass during the churn, so its CPU would look too low"))
			}
		}
		time.Sleep(quietBefore)
		measure("cpu", churnFor, func(i int) runtime.Object { return b.retried(ctx, i) })
		measure("incident cpu", incidentFor, b.pending.object) // Each copy has a new UID.
		b.untilExplained(ctx, m)
		s.add("peak", m.peakBytes())
		m.Kill()
		informer.Kill()
		b.pending.rewrite(ctx)
	}
	const informer = "all-pods informer"
	printRow("`monitor --fit` peak memory, 150,000 running, 1,000 pending and 5,000 nodes", s.median("peak"), informer, s.median("informer peak"), bytes, atMost(1.0/15))
	printRow("the same: CPU for 4 minutes of churn", s.median("cpu"), informer, s.median("informer cpu"), seconds, atMost(1))
	printRow("the same: CPU for 2 minutes in which stuck pods also come and go", s.median("incident cpu"), informer, s.median("informer incident cpu"), seconds, target{})
	printRow("the same: time until the first answers", s.median("ready"), informer, s.median("informer ready"), seconds, target{})
}

// firstAnswers starts `monitor --fit`, and records what it takes to explain every pending pod. The caller stops it.
func (b *bench) firstAnswers(ctx context.Context, s samples) *monitor {
	m := b.monitor(ctx, "--fit")
	b.untilExplained(ctx, m)
	s.add("ready", time.Since(m.started).Seconds())
	s.add("ready cpu", m.cpuSeconds())
	return m
}

// untilExplained waits until m says of every pending pod that a new node would help.
func (b *bench) untilExplained(ctx context.Context, m *monitor) {
	want := fmt.Sprintf(`new_node_helps="yes"} %d`+"\n", b.pending.count/namespaces)
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		var metrics strings.Builder
		err := download(ctx, http.DefaultClient, m.metrics, &metrics)
		return strings.Contains(metrics.String(), "\nunschedwatch_fit_current 1\n") && strings.Count(metrics.String(), want) == namespaces, err
	})
	if err != nil {
		check(fmt.Errorf("the monitor has not explained the pods: %w\n%s", err, m.Log()))
	}
}

// timeInHeader asks one of m's JSON routes.
func timeInHeader(ctx context.Context, m *monitor, route, header string) time.Time {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodHead, m.page+"api/v1/"+route, nil)))
	check(err)
	check(response.Body.Close())
	return must(http.ParseTime(response.Header.Get(header)))
}

// retried returns a stuck pod with other counts in its verdict, as after the scheduler's next try.
func (b *bench) retried(ctx context.Context, i int) *v1.Pod {
	namesake := b.pending.object(i).(*v1.Pod)
	pod := must(b.Client.CoreV1().Pods(namesake.Namespace).Get(ctx, namesake.Name, metav1.GetOptions{}))
	pod.ResourceVersion = ""
	pod.Status.Conditions[0].Message = strings.Replace(pod.Status.Conditions[0].Message, "0/5000", "0/5001", 1)
	return pod
}

// churn writes to etcd at a fixed pace, while someone scrapes the monitors and reads their pages.
func (b *bench) churn(ctx context.Context, isOver func(elapsed time.Duration) bool, changeStuck func(i int) runtime.Object, monitors ...*monitor) {
	put := func(key string, object runtime.Object) {
		must(b.etcd.Do(ctx, clientv3.OpPut(key, string(encode(object)))))
	}
	start := time.Now()
	for elapsed := time.Duration(0); !isOver(elapsed); elapsed += churnTick {
		tick := int(elapsed / churnTick)
		time.Sleep(time.Until(start.Add(elapsed)))
		for n := tick * perTick; n < (tick+1)*perTick; n++ {
			i := n * 61 % b.running.count
			must(b.etcd.Delete(ctx, b.running.key(i)))
			for _, version := range lifeOf(b.running.object(i).(*v1.Pod)) {
				put(b.running.key(i), version)
			}
			node := fleetNode(n % fleetSize)
			node.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
			put(b.fleet.key(n%fleetSize), node)
		}
		if elapsed%stuckEvery == 0 {
			i := int(elapsed/stuckEvery) % b.pending.count
			put(b.pending.key(i), changeStuck(i))
		}
		for _, m := range monitors {
			if elapsed%scrapeEvery == 0 {
				check(get(ctx, m.metrics))
				check(get(ctx, m.page))
				check(get(ctx, m.page+"?workload=team-1/Deployment/app-1"))
			}
		}
	}
}

// lifeOf returns a running pod as it is created, bound, started and made ready.
func lifeOf(ready *v1.Pod) []*v1.Pod {
	created, bound, started := ready.DeepCopy(), ready.DeepCopy(), ready.DeepCopy()
	created.Spec.NodeName, created.Status = "", v1.PodStatus{Phase: v1.PodPending}
	bound.Status = v1.PodStatus{Phase: v1.PodPending, Conditions: []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue}}}
	for i := range started.Status.ContainerStatuses {
		started.Status.ContainerStatuses[i].Ready = false
	}
	return []*v1.Pod{created, bound, started, ready}
}
