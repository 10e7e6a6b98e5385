// Package cli is the unschedwatch command line.
package cli

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"

	"golang.org/x/term"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/unschedwatch/unschedwatch/internal/escape"
)

// Main runs the command for this process and returns its exit code. All that is
// global to the process is set up here.
func Main(version string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal kills the process.

	logging := textlogger.NewConfig(textlogger.Output(escape.Writer(os.Stderr)))
	klog.SetLoggerWithOptions(textlogger.NewLogger(logging), klog.ContextualLogger(true))
	var legacy flag.FlagSet // Parts of client-go still ask klog's own verbosity.
	klog.InitFlags(&legacy)

	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	a := &app{
		program: filepath.Base(os.Args[0]), version: version,
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
		setVerbosity: func(level int) error {
			return errors.Join(logging.Verbosity().Set(strconv.Itoa(level)), legacy.Set("v", strconv.Itoa(level)))
		},
	}
	if os.Getenv("GOGC") == "" {
		a.favorMemory = func() { debug.SetGCPercent(50) }
	}
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && os.Getenv("TERM") != "dumb" {
		a.terminalWidth = max(width, 40)
	}
	return a.run(ctx, os.Args[1:])
}
