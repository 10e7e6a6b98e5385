package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

// child is a process that is being measured.
type child struct {
	*controlplane.Process
	started time.Time
	in      io.Writer
	out     *bufio.Scanner
}

func (b *bench) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+b.Kubeconfig, "KUBECACHEDIR="+filepath.Join(b.Dir, "kubectl-cache"))
	return cmd
}

func (b *bench) start(cmd *exec.Cmd) *child {
	in := must(cmd.StdinPipe())
	out, end, err := os.Pipe() // Unlike cmd's own, this one can be read after the exit.
	check(err)
	defer func() { _ = end.Close() }()
	cmd.Stdout = end
	log := filepath.Join(b.Dir, "child.log")
	check(os.RemoveAll(log))
	started := time.Now()
	return &child{must(controlplane.StartProcess(cmd, log)), started, in, bufio.NewScanner(out)}
}

func (b *bench) runToEnd(ctx context.Context, program string, args ...string) *os.ProcessState {
	cmd, stderr := b.command(ctx, program, args...), &strings.Builder{}
	cmd.Stderr = stderr
	if err := cmd.Run(); err != nil {
		check(fmt.Errorf("%s: %w\n%s", cmd, err, stderr))
	}
	return cmd.ProcessState
}

// seconds runs a program to its end.
func (b *bench) seconds(ctx context.Context, program string, args ...string) float64 {
	start := time.Now()
	b.runToEnd(ctx, program, args...)
	return time.Since(start).Seconds()
}

// number returns the next line that c prints.
func (c *child) number() int64 {
	if !c.out.Scan() {
		check(fmt.Errorf("a child process ended early:\n%s", c.Log()))
	}
	return must(strconv.ParseInt(c.out.Text(), 10, 64))
}

// peakBytes returns the most memory that c has had resident.
func (c *child) peakBytes() float64 { return c.memory("VmHWM") }

// residentBytes returns the memory that c has resident now.
func (c *child) residentBytes() float64 { return c.memory("VmRSS") }

// fileBytes returns how much of c's resident memory is pages of its program file.
func (c *child) fileBytes() float64 { return c.memory("RssFile") }

// peakBytesAtExit waits for c to end, and returns its peak as of a moment before.
func (c *child) peakBytesAtExit() (peak float64) {
	for {
		latest, _ := c.readMemory("VmHWM") // It fails once c has ended.
		peak = max(peak, latest)
		select {
		case <-c.Exited():
			return peak
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (c *child) memory(field string) float64 { return must(c.readMemory(field)) }

func (c *child) readMemory(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Pid()))
	if err != nil {
		return 0, err
	}
	var kilobytes float64
	_, rest, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(rest, &kilobytes)
	return 1024 * kilobytes, err
}

// cpuSeconds returns how long c's threads have run.
func (c *child) cpuSeconds() (total float64) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", c.Pid()))) {
		total += must(strconv.ParseFloat(strings.Fields(string(must(os.ReadFile(path))))[0], 64)) / 1e9
	}
	return total
}

// monitor is `unschedwatch monitor`, once it is ready.
type monitor struct {
	*child
	metrics, page string
	readyAfter    float64
}

func (b *bench) monitor(ctx context.Context, args ...string) *monitor {
	metrics, status := must(controlplane.FreeAddress(ctx)), must(controlplane.FreeAddress(ctx))
	cmd := b.command(ctx, b.ours, append([]string{"monitor", "--metrics-address=" + metrics, "--status-address=" + status}, args...)...)
	m := &monitor{child: b.start(cmd), metrics: "http://" + metrics + "/metrics", page: "http://" + status + "/"}
	for get(ctx, "http://"+metrics+"/readyz") != nil {
		select {
		case <-m.Exited():
			check(fmt.Errorf("the monitor exited:\n%s", m.Log()))
		case <-time.After(5 * time.Millisecond):
		}
	}
	m.readyAfter = time.Since(m.started).Seconds()
	// The monitor writes its log in the background, so the line may come a little later.
	want := fmt.Sprintf("waiting=%d\n", b.pending.count)
	logged := func(context.Context) (bool, error) { return strings.Contains(m.Log(), want), nil }
	if wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 10*time.Second, true, logged) != nil {
		check(fmt.Errorf("the monitor did not log %q:\n%s", want, m.Log()))
	}
	return m
}

func get(ctx context.Context, url string) error {
	return download(ctx, http.DefaultClient, url, io.Discard)
}

func download(ctx context.Context, client *http.Client, url string, to io.Writer) error {
	response, err := client.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(to, response.Body)
	return err
}
