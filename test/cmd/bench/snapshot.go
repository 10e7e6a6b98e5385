package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// snapshot saves the large cluster, and explains it both live and from the file.
func (b *bench) snapshot(ctx context.Context) {
	s, file := samples{}, filepath.Join(b.Dir, "cluster.json.gz")
	b.pending.resize(ctx, 1_000)
	b.running.resize(ctx, 150_000)
	b.fleet.resize(ctx, fleetSize)
	for range b.runs {
		b.explainAll(ctx, s)

		c := b.start(b.command(ctx, b.ours, "snapshot", file))
		s.add("peak", c.peakBytesAtExit())
		s.add("snapshot", time.Since(c.started).Seconds())
		if c.Wait() != 0 {
			check(fmt.Errorf("snapshot failed:\n%s", c.Log()))
		}
		s.add("from the file", b.seconds(ctx, b.ours, "explain", "-f", file))
	}
	size := bytes(float64(must(os.Stat(file)).Size()))
	printRow("`snapshot` of the same cluster, to a `.gz` of "+size, s.median("snapshot"), "`explain -A`", s.median("explain"), seconds, atMost(1.2))
	printRow("the same: peak memory", s.median("peak"), "the limit", 200e6, bytes, atMost(1))
	printRow("`explain -f` of that file", s.median("from the file"), "`explain -A`", s.median("explain"), seconds, target{})
}
