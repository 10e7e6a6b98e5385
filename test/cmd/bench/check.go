package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

// followWithChecks runs `monitor --check` and `monitor --fit` side by side under the same churn. It measures one round of the
// checks, and the first minutes of the pause that follows. The rest of the pause, which may last an hour, is charged at their rate.
func (b *bench) followWithChecks(ctx context.Context) {
	s := samples{}
	b.populate(ctx, fleetSize)
	informer := b.start(b.command(ctx, b.baseline, "all-pods"))
	informer.number()
	informerPeak := informer.peakBytes()
	informer.Kill()

	plain := b.monitor(ctx, "--fit")
	defer plain.Kill()
	b.untilExplained(ctx, plain)
	for range b.runs {
		checking := b.monitor(ctx, "--check")
		b.untilExplained(ctx, checking) // The first round starts now.
		added := func(isOver func(elapsed time.Duration) bool) (cpu, seconds float64) {
			start, ours, theirs := time.Now(), checking.cpuSeconds(), plain.cpuSeconds()
			b.churn(ctx, isOver, func(i int) runtime.Object { return b.retried(ctx, i) }, plain, checking)
			return (checking.cpuSeconds() - ours) - (plain.cpuSeconds() - theirs), time.Since(start).Seconds()
		}
		roundCPU, round := added(func(elapsed time.Duration) bool {
			return elapsed%time.Second == 0 && get(ctx, checking.page+"api/v1/check") == nil
		})
		pause := time.Until(timeInHeader(ctx, checking, "check", "Expires")).Seconds()
		sampleCPU, sample := added(func(elapsed time.Duration) bool { return elapsed >= churnFor })
		s.add("round", round)
		s.add("round cpu", roundCPU)
		s.add("pause", pause)
		s.add("between", sampleCPU/sample)
		s.add("share", (roundCPU+pause*max(0, sampleCPU)/sample)/(round+pause))
		s.add("drain", timeDrainPage(ctx, checking))
		var text strings.Builder
		check(download(ctx, http.DefaultClient, checking.page+"api/v1/check", &text))
		itemsOfWholeCheck([]byte(text.String()), checking.child)
		s.add("peak", checking.peakBytes())
		checking.Kill()
	}
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	printRow("`monitor --check` peak memory, the large cluster with its workloads and budgets", s.median("peak"), "all-pods informer", informerPeak, bytes, atMost(1.0/10))
	printRow("the same", s.median("peak"), "`monitor --fit`", plain.peakBytes(), bytes, target{})
	printRow("the same: one round of the checks, under churn", s.median("round"), "the pause after it", s.median("pause"), seconds, target{})
	printRow("the same: CPU that it adds to `--fit` in that round", s.median("round cpu"), "the round", s.median("round"), seconds, target{})
	printRow("the same: in the pause", s.median("between"), "one core", 1, percent, target{})
	printRow("the same: over a round and its pause", s.median("share"), "one core", 1, percent, atMost(0.05))
	printRow("the same: a node's page, with its drain", s.median("drain"), "one round", s.median("round"), seconds, target{})
}

// itemsOfWholeCheck counts those of a report, which must be for all workloads.
func itemsOfWholeCheck(text []byte, from *child) int {
	var report struct {
		Items, Room []json.RawMessage
		Unknown     []string
	}
	if err := json.Unmarshal(text, &report); err != nil || len(report.Room) != workloads || len(report.Unknown) > 0 {
		check(fmt.Errorf("check gave the room of %d workloads, and the unknowns %q: %w\n%s", len(report.Room), report.Unknown, err, from.Log()))
	}
	return len(report.Items)
}

func timeDrainPage(ctx context.Context, m *monitor) float64 {
	var page strings.Builder
	start := time.Now()
	check(download(ctx, http.DefaultClient, m.page+"?node=node-0", &page))
	if !strings.Contains(page.String(), "Simulated") {
		check(fmt.Errorf("the node's page has no drain:\n%s", &page))
	}
	return time.Since(start).Seconds()
}
