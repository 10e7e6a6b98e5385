package monitor

import (
	"bytes"
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/html"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/reset"
)

// maxGroups keeps the page small however many pods wait.
const maxGroups = 50

// page is what the status page shows.
type page struct {
	Now                   time.Time
	Version, Mode, Outage string
	Synced                bool

	Stuck, Stale, Reset, Others int
	Oldest                      time.Time
	Ages, Causes                []bar
	Groups                      []explain.Group
	MoreGroups                  int
	Recent                      []recentReset
}

type bar struct {
	Label          string
	Count, Percent int
}

func (m *monitor) servePage(w http.ResponseWriter, _ *http.Request) {
	p := page{Now: m.clock.Now(), Version: m.Version, Mode: m.mode(), Recent: m.recent.list()}
	if err := m.health.ready(); err != nil {
		p.Outage = err.Error()
	}
	status := http.StatusServiceUnavailable
	if pods, err := m.pods.ListByState(conditions.States()...); err == nil {
		p.fill(pods, m.Reset.Policy)
		status = http.StatusOK
	}
	var body bytes.Buffer
	if err := html.Render(&body, p.document()); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w)
}

func (m *monitor) mode() string {
	switch {
	case !m.Write:
		return "read-only"
	case m.Reset.DryRun:
		return "dry run"
	case m.writing.Load():
		return "resetting stale verdicts"
	default:
		return "standing by for the Lease"
	}
}

func (p *page) fill(pods []*v1.Pod, policy reset.Policy) {
	limits := []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour, math.MaxInt64}
	for _, label := range []string{"under 1m", "1m to 5m", "5m to 15m", "15m to 1h", "1h to 6h", "6h to 1d", "over 1d"} {
		p.Ages = append(p.Ages, bar{Label: label})
	}
	p.Synced = true
	for _, pod := range pods {
		state := conditions.StateOf(pod)
		if !state.IsDemand() {
			p.Others++
			continue
		}
		since := conditions.Since(pod)
		if p.Stuck++; p.Stuck == 1 || since.Before(p.Oldest) {
			p.Oldest = since
		}
		bucket, _ := slices.BinarySearch(limits, p.Now.Sub(since))
		p.Ages[bucket].Count++
		if state == conditions.Reset {
			p.Reset++
		} else if reset.IsStale(policy, pod, p.Now) {
			p.Stale++
		}
	}

	groups := explain.Groups(pods, nil)
	byCause := map[explain.Code]int{}
	for _, g := range groups {
		if g.State == conditions.Unschedulable {
			byCause[g.Causes[0].Code] += len(g.Pods)
		}
	}
	for code, count := range byCause {
		p.Causes = append(p.Causes, bar{Label: string(code), Count: count})
	}
	slices.SortFunc(p.Causes, func(a, b bar) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Label, b.Label)) })
	p.Groups, p.MoreGroups = groups[:min(len(groups), maxGroups)], max(0, len(groups)-maxGroups)
	scale(p.Ages)
	scale(p.Causes)
}

// scale sizes bars against the longest. One pod is still a visible sliver.
func scale(bars []bar) {
	longest := 1
	for _, b := range bars {
		longest = max(longest, b.Count)
	}
	for i := range bars {
		bars[i].Percent = (100*bars[i].Count + longest - 1) / longest
	}
}
