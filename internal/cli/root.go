package cli

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// noLog is the verbosity at which not even errors are logged.
const noLog = -1

// app is one run of the command.
type app struct {
	program, version string
	stdin            io.Reader
	stdout, stderr   io.Writer
	terminalWidth    int // Of stderr, or 0 if that is not a terminal.
	setVerbosity     func(int) error
	// setGCPercent is nil if the garbage collector is to be left as it is.
	setGCPercent func(int)
	// outliveReaders keeps a closed terminal, or a full or closed stderr, from
	// killing or blocking a process that has resets to restore.
	// flushStderr then lets its text come before stdout's.
	outliveReaders, flushStderr func()

	cluster  clusterFlags
	progress progress
	// parsed is set once cobra has accepted the command line.
	parsed bool
}

// name is how the user invokes the program.
func (a *app) name() string {
	if strings.HasPrefix(a.program, "kubectl-") {
		return "kubectl unschedwatch"
	}
	return "unschedwatch"
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	if strings.HasPrefix(a.program, completionProgram) {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if !a.parsed {
		text := strings.ReplaceAll(err.Error(), "\n\t", "\n  ") // Cobra indents its suggestions with tabs.
		_, _ = fmt.Fprintf(a.stderr, "Error: %s\nSee '%s --help'.\n", escape.Lines(text), cmd.CommandPath())
		return exitBadInput
	}
	a.notef("Error: %s", strings.ReplaceAll(err.Error(), "\n", ": "))
	if advice := adviceFor(err); advice != "" {
		a.notef("%s", advice)
	}
	return exitCode(err)
}

// note writes one line to stderr, above the line of progress if there is one.
func (a *app) note(line string) {
	a.progress.above(func() { _, _ = fmt.Fprintln(a.stderr, escape.Line(line)) })
}

func (a *app) notef(format string, args ...any) { a.note(fmt.Sprintf(format, args...)) }

func (a *app) rootCommand() *cobra.Command {
	var verbosity int
	root := &cobra.Command{
		Use:   "unschedwatch",
		Short: "List, explain, plan for, reset and wait for the pods that the scheduler cannot place",
		Long: `List, explain, plan for, reset and wait for the pods that the scheduler cannot place.

Only "reset" and "monitor --reset" write to the cluster.

Exit codes: 0 done; 1 the cluster could not be read, or a write failed;
2 bad flags or input; 3 the check did not hold.`,
		Example:       a.examples("explain -A", "plan -A", "plan --drain node-7", "check -A", "snapshot cluster.json.gz", "list -A --fail-if-stale", "reset -A --dry-run"),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.name()},
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if verbosity < 0 {
				return fmt.Errorf("-v is %d, but must not be negative", verbosity)
			}
			a.parsed = true
			if hasLog := cmd.Name() == "monitor" || cmd.Name() == "reset"; verbosity == 0 && !hasLog {
				return a.setVerbosity(noLog) // The others say in their own words what client-go would log.
			}
			return a.setVerbosity(verbosity)
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().IntVarP(&verbosity, "v", "v", 0, "Log verbosity; 6 shows each request")
	a.cluster.bind(root)
	a.completeClusterFlags(root)
	root.AddCommand(a.listCommand(), a.explainCommand(), a.planCommand(), a.checkCommand(), a.snapshotCommand(), a.resetCommand(), a.monitorCommand(), a.waitCommand(), a.versionCommand())

	// Left alone, cobra answers an unknown shell with help and exit code 0.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(" + a.name() + " completion bash)"
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	return root
}

// examples indents lines for help, and puts the program's name before commands.
func (a *app) examples(lines ...string) string {
	var b strings.Builder
	for i, line := range lines {
		switch {
		case !strings.HasPrefix(line, "#"):
			line = a.name() + " " + line
		case i > 0:
			b.WriteString("\n")
		}
		b.WriteString("  " + line + "\n")
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: a.examples("version"), Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintf(a.stdout, "unschedwatch %s (%s, %s/%s)\n", a.version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}

// These are the values of GOGC for a command that holds a model of the cluster; for check, which needs about as
// much memory again to simulate a lost zone; and for a monitor while it checks, which has more in memory and is in no hurry.
const modelGCPercent, checkGCPercent, backgroundCheckGCPercent = 50, 30, 20

// favorMemory makes the process spend CPU time to stay small.
func (a *app) favorMemory(gcPercent int) {
	if a.setGCPercent != nil {
		a.setGCPercent(gcPercent)
	}
}
