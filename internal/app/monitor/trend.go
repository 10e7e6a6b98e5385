package monitor

import (
	"sync"
	"time"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/lister"
)

const (
	trendMinutes = 60
	sampleEvery  = 10 * time.Second
)

// trend has the most pods that were seen stuck in each minute of the last hour. It is safe for concurrent use.
type trend struct {
	mu    sync.Mutex
	stuck int
	// samples is a ring, by minute.
	samples [trendMinutes]sample
}

type sample struct {
	minute int64
	most   int
}

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

// observe keeps the count of stuck pods, so that a sample costs no pass over them.
func (t *trend) observe(change lister.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if conditions.StateOf(change.Previous).IsDemand() {
		t.stuck--
	}
	if change.Departure == "" && conditions.StateOf(change.Pod).IsDemand() {
		t.stuck++
	}
}

func (t *trend) sample(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	minute := minuteOf(now)
	s := &t.samples[minute%trendMinutes]
	if s.minute != minute {
		*s = sample{minute: minute}
	}
	s.most = max(s.most, t.stuck)
}

// lastHour has -1 for a minute with no sample.
func (t *trend) lastHour(now time.Time) (counts []int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for minute := minuteOf(now) - trendMinutes + 1; minute <= minuteOf(now); minute++ {
		count := -1
		if s := t.samples[minute%trendMinutes]; s.minute == minute {
			count = s.most
		}
		counts = append(counts, count)
	}
	return counts
}

// sampleTrend leaves a gap while the pods are not known.
func (m *monitor) sampleTrend() {
	if m.health.ready() == nil {
		m.trend.sample(m.clock.Now())
	}
}
