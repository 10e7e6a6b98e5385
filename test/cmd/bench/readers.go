package main

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// manyReaders measures the monitor's peak memory under many requests, against what it had before any.
func (b *bench) manyReaders(ctx context.Context) {
	b.pending.resize(ctx, 10_000)
	b.fleet.resize(ctx, 500)
	for _, mode := range []struct {
		name   string
		args   []string
		routes []string
	}{
		{"`monitor`", nil, []string{"", "api/v1/pods", "api/v1/explain"}},
		{"`monitor --fit`", []string{"--fit"}, []string{"", "?workload=team-1/Deployment/app-1", "api/v1/pods", "api/v1/explain", "api/v1/plan"}},
	} {
		s := samples{}
		for range b.runs {
			m := b.monitor(ctx, mode.args...)
			for len(mode.args) > 0 && get(ctx, m.page+"api/v1/plan") != nil {
				time.Sleep(250 * time.Millisecond)
			}
			time.Sleep(2 * time.Second)
			s.add("idle", m.residentBytes())
			for _, route := range mode.routes {
				readAtOnce(ctx, m.page+route, 100, 0)
			}
			readAtOnce(ctx, m.page+"api/v1/pods", 200, 20*time.Millisecond)
			readAtOnce(ctx, m.page+"api/v1/explain", 200, 100*time.Millisecond)
			s.add("peak", m.peakBytes())
			m.Kill()
		}
		printRow(mode.name+" peak memory, 10,000 pending, 100 loads at once of each route and 200 slow readers", s.median("peak"), "ours, idle", s.median("idle"), bytes, atMost(2))
	}
}

// readAtOnce fails unless each reader gets the whole reply. A reader pauses after every 32 kB, with a small receive buffer.
func readAtOnce(ctx context.Context, url string, readers int, pause time.Duration) {
	client := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return conn, conn.(*net.TCPConn).SetReadBuffer(128 << 10)
	}}}
	sums := make([]uint32, readers)
	var group errgroup.Group
	for i := range readers {
		group.Go(func() error {
			sum := crc32.NewIEEE()
			defer func() { sums[i] = sum.Sum32() }()
			return download(ctx, client, url, &slowWriter{to: sum, pause: pause})
		})
	}
	check(group.Wait())
	if !strings.Contains(url, "api/") { // A page has the time in it.
		return
	}
	var whole strings.Builder
	check(download(ctx, client, url, &whole))
	text := []byte(whole.String())
	if !json.Valid(text) || slices.Min(sums) != slices.Max(sums) || sums[0] != crc32.ChecksumIEEE(text) {
		check(fmt.Errorf("the readers of %s got different or broken replies", url))
	}
}

type slowWriter struct {
	to      io.Writer
	pause   time.Duration
	pending int
}

func (w *slowWriter) Write(p []byte) (int, error) {
	const piece = 32 << 10
	for w.pending += len(p); w.pending >= piece; w.pending -= piece {
		time.Sleep(w.pause)
	}
	return w.to.Write(p)
}
