package monitor

import (
	"sync"
	"time"

	"github.com/unschedwatch/unschedwatch/internal/app/web"
)

const (
	trendMinutes = 60
	sampleEvery  = 10 * time.Second
)

// trend has the most pods that were seen stuck in each minute of the last hour. It is safe for concurrent use.
type trend struct {
	mu sync.Mutex
	// samples is a ring, by minute.
	samples [trendMinutes]sample
}

type sample struct {
	minute int64
	most   int
}

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

func (t *trend) sample(now time.Time, stuck int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	minute := minuteOf(now)
	s := &t.samples[minute%trendMinutes]
	if s.minute != minute {
		*s = sample{minute: minute}
	}
	s.most = max(s.most, stuck)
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

// countAndSample takes a census, and adds it to the trend. That is left with a gap while the pods are not known.
func (m *monitor) countAndSample(now time.Time) web.Census {
	census := m.census(now)
	if m.health.outage().Cause == "" {
		m.trend.sample(now, census.Stuck)
	}
	return census
}
