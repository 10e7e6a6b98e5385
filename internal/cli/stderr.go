package cli

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// maxBacklog bounds the text that waits for a slow reader of stderr.
	maxBacklog = 4 << 20
	// flushTimeout is how long such a reader can hold up the output and the exit.
	flushTimeout = time.Second
)

// backlogWriter passes writes straight on, until stopBlocking is called. From
// then on a goroutine makes them, and what does not fit the backlog is dropped.
type backlogWriter struct {
	to io.Writer

	mu          sync.Mutex
	nonBlocking bool
	backlog     []byte
	dropped     int
	// drained is nil while nothing is being written, and is closed when that is so again.
	drained chan struct{}
}

func (w *backlogWriter) stopBlocking() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nonBlocking = true
}

func (w *backlogWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !w.nonBlocking:
		return w.to.Write(p)
	case w.dropped > 0 || len(w.backlog)+len(p) > maxBacklog:
		w.dropped++
	default:
		w.backlog = append(w.backlog, p...)
	}
	if w.drained == nil {
		w.drained = make(chan struct{})
		go w.drain()
	}
	return len(p), nil
}

func (w *backlogWriter) drain() {
	for text := w.takeBacklog(); len(text) > 0; text = w.takeBacklog() {
		_, _ = w.to.Write(text) // There is nowhere to report that stderr has failed.
	}
}

func (w *backlogWriter) takeBacklog() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := w.backlog
	if w.dropped > 0 {
		text = fmt.Appendf(text, "Dropped %d messages, because stderr was not read.\n", w.dropped)
	}
	w.backlog, w.dropped = nil, 0
	if len(text) == 0 {
		close(w.drained)
		w.drained = nil
	}
	return text
}

// flush waits until the backlog is written, but no longer than flushTimeout.
func (w *backlogWriter) flush() {
	w.mu.Lock()
	drained := w.drained
	w.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(flushTimeout):
	}
}
