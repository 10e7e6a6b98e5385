package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// repeatWindow is how long further signals count as part of the first. timeout(1)
// sends its signal twice, and systemd can follow SIGTERM with SIGHUP.
const repeatWindow = time.Second

// stopOnSignal returns a context that ends on Ctrl-C, SIGTERM or SIGHUP. A later
// Ctrl-C or SIGTERM kills the process. SIGHUP never does, and under nohup it
// stays ignored.
func stopOnSignal() (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() {
		time.AfterFunc(repeatWindow, func() { signal.Reset(os.Interrupt, syscall.SIGTERM) })
	})
	return ctx, stop
}

// surviveBrokenPipe turns a write to a closed stdout or stderr into an error. By
// default it kills the process.
func surviveBrokenPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
