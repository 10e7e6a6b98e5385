package cli

import (
	"fmt"
	"sync"
	"time"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

const eraseLine = "\r\x1b[K"

// progress is a line on stderr that ticks while a command works. Where stderr is
// not a terminal it shows nothing.
type progress struct {
	app     *app
	stop    chan struct{}
	ticking sync.WaitGroup

	mu    sync.Mutex
	text  string
	shown bool
}

func (a *app) startProgress(text string) *progress {
	p := &progress{app: a, text: text, stop: make(chan struct{})}
	if a.terminalWidth > 0 {
		p.ticking.Go(p.tick)
	}
	return p
}

func (p *progress) tick() {
	const frames = `|/-\`
	start, ticker := time.Now(), time.NewTicker(250*time.Millisecond)
	defer ticker.Stop()
	for frame := 0; ; frame++ {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
		}
		p.mu.Lock()
		line := fmt.Sprintf("%c %v %s", frames[frame%len(frames)], time.Since(start).Truncate(time.Second), escape.Line(p.text))
		_, _ = fmt.Fprint(p.app.stderr, eraseLine, report.Shorten(line, p.app.terminalWidth-1))
		p.shown = true
		p.mu.Unlock()
	}
}

func (p *progress) set(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = text
}

// note writes a line that stays, above the ticking one.
func (p *progress) note(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	p.app.notef("%s", line)
}

func (p *progress) end() {
	close(p.stop)
	p.ticking.Wait()
	p.erase()
}

func (p *progress) erase() {
	if p.shown {
		_, _ = fmt.Fprint(p.app.stderr, eraseLine)
		p.shown = false
	}
}
