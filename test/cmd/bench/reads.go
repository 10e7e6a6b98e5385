package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

// exercise measures a monitor from its start through some scrapes and page loads.
func (b *bench) exercise(ctx context.Context, s samples, name string) {
	m := b.monitor(ctx)
	defer m.Kill()
	for range 5 {
		for what, url := range map[string]string{"scrape": m.metrics, "page": m.page} {
			start := time.Now()
			check(get(ctx, url))
			s.add(name+" "+what, time.Since(start).Seconds())
		}
	}
	s.add(name+" ready", m.readyAfter)
	s.add(name+" peak", m.peakBytes())
	s.add(name+" data", m.peakBytes()-m.fileBytes())
}

func (b *bench) expectPending(found int64) {
	if found != int64(b.pending.count) {
		check(fmt.Errorf("found %d pending pods, but there are %d", found, b.pending.count))
	}
}

// explainAll reads the peak memory at the first line of the output. The rest is more
// than a pipe holds, so the process is still there.
func (b *bench) explainAll(ctx context.Context, s samples) {
	c := b.start(b.command(ctx, b.ours, "explain", "-A", "-o", "wide"))
	defer c.Kill()
	c.out.Scan()
	s.add("explain peak", c.peakBytes())
	blocked := 0
	for c.out.Scan() {
		if strings.Contains(c.out.Text(), "Closest:") && strings.Contains(c.out.Text(), "short)") {
			blocked++
		}
	}
	s.add("explain", time.Since(c.started).Seconds())
	if blocked != workloads {
		check(fmt.Errorf("explain gave a shortfall for %d of %d workloads:\n%s", blocked, workloads, c.Log()))
	}
	s.add("quick", b.seconds(ctx, b.ours, "explain", "-A", "--quick"))
}

// explainInTurn alternates our `explain` and the start of `monitor --fit` with those of a commit, on one large cluster.
// Their time is mostly the API server's, which drifts by more from one control plane to the next than the two differ.
func (b *bench) explainInTurn(ctx context.Context, commit string) {
	b.pending.resize(ctx, 1_000)
	b.running.resize(ctx, 150_000)
	b.fleet.resize(ctx, fleetSize)
	earlier := *b
	earlier.ours = must(controlplane.BuildRelease(ctx, commit))
	now, before := samples{}, samples{}
	for range b.runs {
		b.explainAll(ctx, now)
		earlier.explainAll(ctx, before)
		b.firstAnswers(ctx, now).Kill()
		earlier.firstAnswers(ctx, before).Kill()
	}
	name := "commit `" + commit + "`"
	printRow("`explain -A`, 150,000 running and 1,000 pending on 5,000 nodes", now.median("explain"), name, before.median("explain"), seconds, atMost(1.15))
	printRow("the same: peak memory", now.median("explain peak"), name, before.median("explain peak"), bytes, atMost(1.15))
	printRow("`monitor --fit` time until the first answers, same cluster", now.median("ready"), name, before.median("ready"), seconds, atMost(1.15))
	printRow("the same: CPU", now.median("ready cpu"), name, before.median("ready cpu"), seconds, atMost(1.15))
}

func (b *bench) largeCluster(ctx context.Context) {
	s := samples{}
	b.pending.resize(ctx, 1_000)
	for range b.runs {
		b.exercise(ctx, s, "alone")
	}
	b.running.resize(ctx, 150_000)
	b.fleet.resize(ctx, fleetSize)
	for range b.runs {
		b.exercise(ctx, s, "large")
		s.add("list", b.seconds(ctx, b.ours, "list", "-A", "-o", "json"))
		s.add("bare", b.seconds(ctx, b.baseline, "list"))
		s.add("kubectl", b.seconds(ctx, b.kubectl, "get", "pods", "-A", "--field-selector=status.phase=Pending", "-o", "json"))

		b.explainAll(ctx, s)

		informer := b.start(b.command(ctx, b.baseline, "all-pods"))
		informer.number()
		s.add("informer ready", time.Since(informer.started).Seconds())
		s.add("informer peak", informer.peakBytes())
		s.add("informer data", informer.peakBytes()-informer.fileBytes())
		must(fmt.Fprintln(informer.in))
		s.add("scan", time.Duration(informer.number()).Seconds())
		b.expectPending(informer.number())
		informer.Kill()

		host := b.start(b.command(ctx, b.embedder, "all-pods"))
		s.add("List", time.Duration(host.number()).Seconds())
		b.expectPending(host.number())
		host.Kill()
	}
	const peak = "`monitor` peak memory, 150,000 running and 1,000 pending"
	printRow(peak, s.median("large peak"), "all-pods informer", s.median("informer peak"), bytes, atMost(1.0/60))
	printRow("the same", s.median("large peak"), "ours with no running pods", s.median("alone peak"), bytes, atMost(1.1))
	printRow("the same, less the pages of the program's file", s.median("large data"), "all-pods informer", s.median("informer data"), bytes, target{})
	printRow("`monitor` time until ready, same cluster", s.median("large ready"), "all-pods informer", s.median("informer ready"), seconds, atMost(1.0/100))
	printRow("`list -o json`, same cluster", s.median("list"), "`kubectl get pods` of pending pods", s.median("kubectl"), seconds, atMost(1.0/7))
	printRow("the same", s.median("list"), "one bare LIST", s.median("bare"), seconds, atMost(1.1))
	printRow("`explain -A`, same cluster with 5,000 nodes", s.median("explain"), "all-pods informer", s.median("informer ready"), seconds, atMost(0.6))
	printRow("the same: peak memory", s.median("explain peak"), "all-pods informer", s.median("informer peak"), bytes, atMost(1.0/15))
	printRow("the same with `--quick`", s.median("quick"), "all-pods informer", s.median("informer ready"), seconds, target{})
	printRow("`List()` on a host's informer, same cluster", s.median("List"), "scan of all pods", s.median("scan"), seconds, atMost(1.0/500))
}

func (b *bench) manyPending(ctx context.Context) {
	const few, many = 5_000, 50_000
	s := samples{}
	b.pending.resize(ctx, few)
	for range b.runs {
		b.exercise(ctx, s, "few")
		s.add("few explain", b.seconds(ctx, b.ours, "explain", "-A"))
	}
	b.pending.resize(ctx, many)
	for range b.runs {
		b.exercise(ctx, s, "many")
		s.add("many explain", b.seconds(ctx, b.ours, "explain", "-A"))

		informer := b.start(b.command(ctx, b.baseline, "unbound-pods"))
		s.add("informer heap", float64(informer.number()))
		s.add("informer ready", time.Since(informer.started).Seconds())
		s.add("informer peak", informer.peakBytes())
		informer.Kill()

		// Every verdict is stale, so a dry run works on every pod. It takes a moment.
		loop := b.monitor(ctx, "--reset", "--dry-run")
		time.Sleep(5 * time.Second)
		check(get(ctx, loop.metrics))
		check(get(ctx, loop.page))
		s.add("loop peak", loop.peakBytes())
		loop.Kill()
	}
	const informer = "informer on `spec.nodeName=`"
	printRow("`monitor` peak memory, 50,000 pending", s.median("many peak"), informer, s.median("informer peak"), bytes, atMost(1.0/3))
	printRow("the same, with the loop in a dry run", s.median("loop peak"), informer, s.median("informer peak"), bytes, target{})
	printRow("what each pending pod adds to the peak", (s.median("many peak")-s.median("few peak"))/(many-few),
		"that informer's live heap, a pod", s.median("informer heap")/many, bytes, atMost(1.0/3))
	printRow("`monitor` time until ready, 50,000 pending", s.median("many ready"), informer, s.median("informer ready"), seconds, atMost(0.6))
	for _, row := range [][2]string{{"scrape", "a scrape"}, {"page", "the status page"}, {"explain", "`explain`"}} {
		printRow(row[1]+", 50,000 pending", s.median("many "+row[0]), "ours at 5,000", s.median("few "+row[0]), seconds, atMost(12))
	}
}
