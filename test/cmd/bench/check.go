package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
)

// followWithChecks runs `monitor --check` and `monitor --fit` side by side under the same churn, from the end of one check to the
// end of the next. So the CPU is that of exactly one check and one pause. That takes a quarter of an hour, so it is run once.
func (b *bench) followWithChecks(ctx context.Context) {
	b.populate(ctx, fleetSize)
	informer := b.start(b.command(ctx, b.baseline, "all-pods"))
	informer.number()
	informerPeak := informer.peakBytes()
	informer.Kill()

	plain := b.monitor(ctx, "--fit")
	defer plain.Kill()
	b.untilExplained(ctx, plain)
	checking := b.monitor(ctx, "--check")
	defer checking.Kill()
	b.untilExplained(ctx, checking)
	answeredAfter := time.Since(checking.started).Seconds()
	untilChecked(ctx, checking)
	checkedAfter := time.Since(checking.started).Seconds()

	start, first := time.Now(), lastModified(ctx, checking, "check")
	ours, theirs := checking.cpuSeconds(), plain.cpuSeconds()
	isOver := func(elapsed time.Duration) bool {
		return elapsed%time.Second == 0 && lastModified(ctx, checking, "check").After(first)
	}
	b.churn(ctx, isOver, func(i int) runtime.Object { return b.retried(ctx, i) }, plain, checking)
	cycle := time.Since(start).Seconds()
	ours, theirs = checking.cpuSeconds()-ours, plain.cpuSeconds()-theirs
	drain := timeDrainPage(ctx, checking)

	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	printRow("`monitor --check` peak memory, the large cluster with its workloads and budgets", checking.peakBytes(), "all-pods informer", informerPeak, bytes, atMost(1.0/10))
	printRow("the same", checking.peakBytes(), "`monitor --fit`", plain.peakBytes(), bytes, target{})
	printRow("the same: share of a core under churn, over "+seconds(cycle), ours/cycle, "`monitor --fit`", theirs/cycle, percent, target{})
	printRow("the same: what it adds to `--fit`", (ours-theirs)/cycle, "one core", 1, percent, atMost(0.05))
	printRow("the same: time until the first check", checkedAfter, "until its first answers", answeredAfter, seconds, target{})
	printRow("the same: a node's page, with its drain", drain, "until its first answers", answeredAfter, seconds, target{})
}

// untilChecked waits for a whole result, with nothing unknown.
func untilChecked(ctx context.Context, m *monitor) {
	var text strings.Builder
	check(wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		return download(ctx, http.DefaultClient, m.page+"api/v1/check", &text) == nil, nil
	}))
	itemsOfWholeCheck([]byte(text.String()), m.child)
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
