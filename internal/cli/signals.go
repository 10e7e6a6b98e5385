package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// repeatWindow is how long further signals count as part of the first, since
// timeout(1) sends its signal twice.
const repeatWindow = time.Second

// stopOnSignal returns a context that ends on Ctrl-C or SIGTERM. A later one of
// those kills the process.
func stopOnSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(repeatWindow, stop) })
	return ctx, stop
}

// surviveHangup keeps the loss of a terminal or a pipe from killing the process.
// SIGHUP calls stop, unless nohup has it ignored, and a write to a closed stdout
// or stderr only fails.
func surviveHangup(stop func()) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) {
		return
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		<-hangups
		stop()
	}()
}
