package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// resetRate times whole processes, so each rate includes one list of the pods.
func (b *bench) resetRate(ctx context.Context) {
	const pods = 5_000
	s := samples{}
	b.pending.resize(ctx, pods)
	rate := func(program string, args ...string) float64 {
		defer b.pending.rewrite(ctx)
		return pods / b.seconds(ctx, program, args...)
	}
	for range b.runs {
		before := b.requestsForOnePod(ctx)
		s.add("ours", rate(b.ours, "reset", "-A", "--write-qps=0", "--max-outstanding=0", "--workers=16"))
		s.add("requests", (b.requestsForOnePod(ctx)-before)/pods)
		s.add("patch", rate(b.baseline, "patch"))
		s.add("update", rate(b.baseline, "update"))
	}
	printRow("`reset` of 5,000 pods, unthrottled, 16 workers", s.median("ours"), "bare patches from 16 workers", s.median("patch"), perSecond, target{least: 0.9})
	printRow("the same", s.median("ours"), "serial `UpdateStatus`", s.median("update"), perSecond, target{})
	printRow("its requests a pod, by the API server's count", s.median("requests"), "bare patches", 1, count, atMost(1))
}

// requestsForOnePod returns how many requests for a single pod have been served.
func (b *bench) requestsForOnePod(ctx context.Context) (total float64) {
	for line := range strings.Lines(string(must(b.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)))) {
		if strings.HasPrefix(line, "apiserver_request_total{") && strings.Contains(line, `resource="pods",scope="resource"`) {
			total += must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64))
		}
	}
	return total
}

// changeSignal writes one verdict at a time, and waits until the child has heard.
func (b *bench) changeSignal(ctx context.Context) {
	const writes = 2_000
	s := samples{}
	b.pending.resize(ctx, 1_000)
	pod := b.pending.object(0).(*v1.Pod)
	for range b.runs {
		for _, program := range []string{b.embedder, b.baseline} {
			watcher := b.start(b.command(ctx, program, "watch"))
			watcher.number()
			delays := make([]float64, writes)
			for i := range delays {
				next := podtest.With(pod, podtest.Message(fmt.Sprintf("0/%d nodes are available.", i)))
				start := time.Now()
				must(b.PatchStatus(ctx, next))
				delays[i] = time.Unix(0, watcher.number()).Sub(start).Seconds()
			}
			watcher.Kill()
			s.add(program, quantile(delays, 0.99))
		}
	}
	b.pending.rewrite(ctx)
	printRow("a verdict's write until the change signal, p99", s.median(b.embedder), "a bare watch", s.median(b.baseline), seconds, atMost(1.2))
}

// nodeEvents measures the monitor's CPU time for each event. What scans the pods
// costs ten times as much with ten times the pods, and what does not, the same.
func (b *bench) nodeEvents(ctx context.Context) {
	const nodes, few, many = 5_000, 1_000, 10_000
	s, api := samples{}, b.Client.CoreV1().Nodes()
	for _, pods := range []int{few, many} {
		b.pending.resize(ctx, pods)
		for range b.runs {
			b.nodes.resize(ctx, nodes)
			m := b.monitor(ctx, "--reset", "--on-new-nodes")
			cost := func(events int, pause time.Duration, event func(i int)) float64 {
				time.Sleep(time.Second)
				before := m.cpuSeconds()
				for i := range events {
					event(i)
					time.Sleep(pause)
				}
				return (m.cpuSeconds() - before) / float64(events)
			}
			s.add(fmt.Sprint("heartbeat", pods), cost(2_000, 0, func(i int) {
				patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, time.Now().UTC().Format(time.RFC3339))
				must(api.Patch(ctx, node(i).Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"))
			}))
			// The pause keeps two nodes from sharing a scan.
			const added = 30
			s.add(fmt.Sprint("new", pods), cost(added, 200*time.Millisecond, func(i int) { must(api.Create(ctx, node(nodes+i), metav1.CreateOptions{})) }))
			s.add(fmt.Sprint("peak", pods), m.peakBytes())
			b.nodes.count += added
			m.Kill()
		}
	}
	row := func(work, name string, format unit, t target) {
		printRow(work, s.median(fmt.Sprint(name, many)), "ours at 1,000 pending", s.median(fmt.Sprint(name, few)), format, t)
	}
	row("nodes policy, 5,000 nodes and 10,000 pending: CPU for a heartbeat", "heartbeat", seconds, atMost(1.5))
	row("the same: CPU for a new node", "new", seconds, atMost(12))
	row("the same: peak memory", "peak", bytes, target{})
}
