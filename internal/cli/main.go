// Package cli is the unschedwatch command line.
package cli

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"

	"golang.org/x/term"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// Main runs the command for this process and returns its exit code. All that is
// global to the process is set up here.
func Main(version string) int {
	ctx, release := stopOnSignal()
	defer release()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stderr := &backlogWriter{to: os.Stderr}
	defer stderr.flush()

	logging := textlogger.NewConfig(textlogger.Output(escape.Writer(stderr)))
	klog.SetLoggerWithOptions(textlogger.NewLogger(logging), klog.ContextualLogger(true))
	var legacy flag.FlagSet // Parts of client-go still ask klog's own verbosity.
	klog.InitFlags(&legacy)

	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	a := &app{
		program: filepath.Base(os.Args[0]), version: version,
		stdin: os.Stdin, stdout: os.Stdout, stderr: stderr, flushStderr: stderr.flush,
		outliveReaders: func() {
			surviveHangup(stop)
			stderr.stopBlocking()
		},
		setVerbosity: func(level int) error {
			if level == noLog {
				klog.SetLoggerWithOptions(klog.Logger{}, klog.ContextualLogger(true))
				return nil
			}
			return errors.Join(logging.Verbosity().Set(strconv.Itoa(level)), legacy.Set("v", strconv.Itoa(level)))
		},
	}
	if os.Getenv("GOGC") == "" {
		a.setGCPercent = func(percent int) { debug.SetGCPercent(percent) }
	}
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && os.Getenv("TERM") != "dumb" {
		a.terminalWidth = max(width, 40)
	}
	return a.run(ctx, os.Args[1:])
}
