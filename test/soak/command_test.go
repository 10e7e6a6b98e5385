package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

var runs = flag.Int("runs", 12, "run the command this often")

// commandSoak runs the command again and again. Each run meets one fault and one
// ending, and must leave no reset outstanding and no nomination: invariant 6.
type commandSoak struct {
	*soak
	binary, kubeconfig string
	random             *rand.Rand
	started            int
	// boundAfterACrash are pods that got a node while a killed process's
	// nomination was on them. No later pass is shown a bound pod.
	boundAfterACrash sets.Set[types.UID]
}

func TestCommandSoak(t *testing.T) {
	s := &commandSoak{soak: start(t), random: rand.New(rand.NewPCG(*seed, 4)), boundAfterACrash: sets.New[types.UID]()}
	var err error
	s.binary, err = controlplane.BuildWithRace(t.Context(), "cmd/unschedwatch")
	require.NoError(t, err)
	s.kubeconfig = filepath.Join(s.Dir, "proxy.kubeconfig")
	require.NoError(t, controlplane.WriteKubeconfig(s.kubeconfig, s.proxy.Config(), namespace))
	for i := range 100 { // No nudge gets these an answer, so there is always something to restore.
		_, err := s.CreatePod(t.Context(), podtest.Pod(fmt.Sprint("picky-", i), podtest.In(namespace), podtest.Selects("no", "node")))
		require.NoError(t, err)
	}

	monitor := []string{"monitor", "--reset", "--nudge", "--metrics-address=", "--status-address="}
	commands := [][]string{
		{"reset", "--wait", "--nudge"}, monitor,
		{"reset", "--wait", "--nudge"}, append(monitor, "--leader-elect", "--leader-elect-lease-duration=3s"),
	}
	// There are four commands and five endings, so twenty runs have every pair.
	endings := []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL, syscall.SIGINT, 0}
	for run := range *runs {
		if run%7 == 6 && s.Minor >= 33 {
			s.crashWithinANudge(monitor)
		}
		s.runOnce(commands[run%len(commands)], endings[run%len(endings)])
		s.reviveScheduler()
		s.requireNoViolation()
	}
	totals := s.watcher.totals()
	assert.Positive(t, totals.restores)
	assert.Equal(t, s.Minor >= 33, totals.nudges > 0)
	t.Logf("Kubernetes %s, seed %d: %d runs, %d processes, %+v, %d pods bound with a killed process's nomination",
		s.Version, *seed, *runs, s.started, totals, s.boundAfterACrash.Len())
}

func (s *commandSoak) startCommand(args ...string) *controlplane.Process {
	s.started++
	s.pace.restart()
	cmd := exec.CommandContext(s.t.Context(), s.binary, args...)
	cmd.Args = append(cmd.Args, "--kubeconfig="+s.kubeconfig, "--namespace="+namespace,
		fmt.Sprint("--older-than=", olderThan), fmt.Sprint("--restore-after=", restoreAfter), fmt.Sprint("--cooldown=", cooldown),
		fmt.Sprint("--max-outstanding=", maxOutstanding), fmt.Sprint("--write-qps=", writeQPS), fmt.Sprint("--workers=", workers))
	cmd.Env = append(cmd.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	process, err := controlplane.StartProcess(cmd, filepath.Join(s.Dir, fmt.Sprintf("command-%d.log", s.started)))
	require.NoError(s.t, err)
	return process
}

func hasExited(process *controlplane.Process) bool {
	select {
	case <-process.Exited():
		return true
	default:
		return false
	}
}

// runOnce strikes a command that is at work, and ends it with signal. With no
// signal a pass ends by itself, and a monitor is stopped after a calm.
func (s *commandSoak) runOnce(args []string, signal syscall.Signal) {
	resets := s.watcher.totals().resets
	process := s.startCommand(args...)
	s.until("the command resets", func() bool { return s.watcher.totals().resets > resets || hasExited(process) })
	time.Sleep(time.Duration(s.random.Int64N(int64(2 * time.Second))))

	// The signal can come during a fault in the proxy, which ends well within the
	// grace. A leader that such a fault has deposed has a shorter grace.
	faults := append(s.requestFaults(), s.clusterFaults()...)
	chosen := s.random.IntN(len(faults))
	duringFault := chosen < len(s.requestFaults()) && s.random.IntN(2) == 0 && signal != 0 && !slices.Contains(args, "--leader-elect")
	stop := func() {
		s.pace.lift()
		process.Signal(signal)
	}
	mend := faults[chosen]()
	time.Sleep(time.Second + time.Duration(s.random.Int64N(int64(3*time.Second))))
	if duringFault {
		stop()
		time.Sleep(2 * time.Second)
	}
	mend()
	if signal == 0 && args[0] == "monitor" {
		time.Sleep(2 * restoreAfter)
		signal = syscall.SIGTERM
	}
	if !duringFault && signal != 0 {
		s.until("the writer's rights are back", s.writerMayList)
		stop()
	}
	s.until("the command has exited", func() bool { return hasExited(process) })

	if signal == syscall.SIGKILL {
		s.cleanUpAfterACrash()
		return
	}
	what := fmt.Sprintf("%v, fault %d, signal %v", args, chosen, signal)
	assert.Contains(s.t, []int{0, 1}, process.Wait(), "%s:\n%s", what, process.Log())
	s.requireNothingLeft(what, process)
}

func (s *commandSoak) writerMayList() bool {
	return exec.CommandContext(s.t.Context(), s.binary, "list", "--kubeconfig="+s.kubeconfig, "-l", "selects=nothing").Run() == nil
}

// crashWithinANudge kills a command between its set and its clear.
func (s *commandSoak) crashWithinANudge(args []string) {
	process := s.startCommand(args...)
	s.setFault(proxy.Containing(proxy.ClearNudge, func(http.ResponseWriter, *http.Request, http.Handler) { process.Kill() }))
	s.until("the command is killed within a nudge", func() bool { return hasExited(process) })
	s.setFault(nil)
	s.cleanUpAfterACrash()
}

// cleanUpAfterACrash runs a pass that makes no nudge of its own.
func (s *commandSoak) cleanUpAfterACrash() {
	process := s.startCommand("reset", "--wait")
	s.until("the next pass has exited", func() bool { return hasExited(process) })
	require.Zero(s.t, process.Wait(), process.Log())
	for _, pod := range s.allPods() {
		if pod.Spec.NodeName != "" && pod.Status.NominatedNodeName == nudgeNode {
			s.boundAfterACrash.Insert(pod.UID)
		}
	}
	s.requireNothingLeft("the pass after a crash", process)
}

func (s *commandSoak) allPods() []v1.Pod {
	pods, err := s.Client.CoreV1().Pods(namespace).List(s.t.Context(), metav1.ListOptions{})
	require.NoError(s.t, err)
	return pods.Items
}

func (s *commandSoak) requireNothingLeft(what string, process *controlplane.Process) {
	var left []string
	for _, pod := range s.allPods() {
		if condition(&pod).Status == v1.ConditionUnknown && pod.DeletionTimestamp == nil {
			left = append(left, pod.Name+" is Unknown")
		}
		if pod.Status.NominatedNodeName == nudgeNode && !s.boundAfterACrash.Has(pod.UID) {
			left = append(left, pod.Name+" is nominated")
		}
	}
	log := process.Log()
	require.Empty(s.t, left, "invariant 6, after %s:\n%s", what, log[max(0, len(log)-3000):])
}
