package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

const eraseLine = "\r\x1b[K"

// progress is a line on stderr that ticks while a command works. Where stderr is
// not a terminal it shows nothing. The zero value is not ticking.
type progress struct {
	// stop is set while it ticks.
	stop    func()
	ticking sync.WaitGroup

	mu   sync.Mutex
	text string
	// shownOn is where the line stands, if it has been drawn.
	shownOn io.Writer
}

// showProgress starts the line, and returns [app.endProgress].
func (a *app) showProgress(text string) (end func()) {
	a.progress.set(text)
	if a.terminalWidth > 0 && a.progress.stop == nil {
		stop := make(chan struct{})
		a.progress.stop = func() { close(stop) }
		a.progress.ticking.Go(func() { a.progress.tick(a.stderr, a.terminalWidth, stop) })
	}
	return a.endProgress
}

// endProgress erases the line, if it has not been. It must come before anything is written to stdout.
func (a *app) endProgress() {
	if p := &a.progress; p.stop != nil {
		p.stop()
		p.stop = nil
		p.ticking.Wait()
		p.above(func() {})
	}
}

// countObjects shows how far a list has got.
func (a *app) countObjects(kind catalog.Kind, count int) {
	if count%100 == 0 {
		a.progress.set(fmt.Sprintf("Reading %s: %d so far", kind, count))
	}
}

func (p *progress) tick(stderr io.Writer, width int, stop <-chan struct{}) {
	const frames = `|/-\`
	start, ticker := time.Now(), time.NewTicker(250*time.Millisecond)
	defer ticker.Stop()
	for frame := 0; ; frame++ {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		p.mu.Lock()
		line := fmt.Sprintf("%c %v %s", frames[frame%len(frames)], time.Since(start).Truncate(time.Second), escape.Line(p.text))
		_, _ = fmt.Fprint(stderr, eraseLine, report.Shorten(line, width-1))
		p.shownOn = stderr
		p.mu.Unlock()
	}
}

func (p *progress) set(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = text
}

// above erases the line, so that what write puts on stderr stays above its next tick.
func (p *progress) above(write func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shownOn != nil {
		_, _ = fmt.Fprint(p.shownOn, eraseLine)
		p.shownOn = nil
	}
	write()
}
