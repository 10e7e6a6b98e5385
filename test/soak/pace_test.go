package soak

import (
	"fmt"
	"net/http"
	"sync"
	"time"
)

// pace checks invariant 5 on the writes that reach the API server.
type pace struct {
	mu       sync.Mutex
	backlogs map[string]*backlog // By writer.
	seconds  map[int64]int
	broken   []string
	// lifted is set while the writer stops, which is not paced.
	lifted bool
}

// backlog is a bucket that each write fills and that leaks at writeQPS.
type backlog struct {
	writes float64
	at     time.Time
}

func (p *pace) note(r *http.Request) {
	// The limiter's burst, and one write for each worker that was held up after
	// it had been let through.
	const allowance = writeQPS/10 + workers
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifted {
		return
	}
	if p.backlogs == nil {
		p.backlogs, p.seconds = map[string]*backlog{}, map[int64]int{}
	}
	now, b := time.Now(), p.backlogs[r.UserAgent()]
	if b == nil {
		b = &backlog{at: now}
		p.backlogs[r.UserAgent()] = b
	}
	b.writes, b.at = max(0, b.writes-now.Sub(b.at).Seconds()*writeQPS)+1, now
	p.seconds[now.Unix()]++
	if b.writes > allowance+1 {
		p.broken = append(p.broken, fmt.Sprintf("invariant 5: %s is %.0f writes ahead of its pace", r.UserAgent(), b.writes))
	}
}

// lift suspends the check for a writer that stops.
func (p *pace) lift() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lifted = true
}

// restart checks a new writer from scratch.
func (p *pace) restart() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lifted = false
	clear(p.backlogs)
}

func (p *pace) violations() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.broken
}

func (p *pace) busiestSecond() (writes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, n := range p.seconds {
		writes = max(writes, n)
	}
	return writes
}
