package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/testing/answerkey"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

var saveStates = flag.String("save-states", "", "a folder for a snapshot of each state that is staged beside an autoscaler or a queue, with its key")

// stagedState is a state of the workload called app, beside a real autoscaler or queue.
type stagedState[S any] struct {
	name string
	// stage returns once the state has been reached.
	stage func(S)
	key   answerkey.Key
	// mend does what the first fix says, unless commands or time do that.
	mend func(S)
}

// stage is a site with what runs beside it.
type stage interface {
	home() *site
	// app returns the workload, as far as is needed to look it up.
	app() ctrlclient.Object
	// follow does what a fix says, apart from its manual steps.
	follow(fix printedFix)
}

// asSite is for a test that has the cluster to itself, and need not sweep it.
func (c livingCluster) asSite() *site { return &site{c.incident(), c.changed, c.incident()} }

func (s *site) home() *site { return s }

func (s *site) app() ctrlclient.Object {
	return &appsv1.Deployment{ObjectMeta: named(answerkey.Workload)}
}

// follow adds no node, since that is the autoscaler's job.
func (s *site) follow(fix printedFix) {
	fix.Add = nil
	s.carryOutFix(fix)
}

func says(patterns ...string) []string { return patterns }

// stuck deploys the workload, and waits for the scheduler to refuse it.
func (s *site) stuck(replicas int32, options ...podtest.Option) {
	s.deploy(replicas, options...)
	s.until("a pod is refused", func() bool { return len(s.inState(conditions.Unschedulable)) > 0 })
}

// runOther deploys one pod of another workload, and waits until it runs.
func (s *site) runOther(cpu string, options ...podtest.Option) {
	other := deploymentOf(1, nil, append(options, podtest.CPU(cpu), podtest.Label("app", "other"))...)
	other.Name, other.Spec.Selector.MatchLabels["app"] = "other", "other"
	s.create(other)
	s.until("the other workload runs", func() bool { return s.runsWhole(other) })
}

// untilShows waits until a JSONPath of some objects has a text.
func (s *site) untilShows(objects, path, text string) {
	s.t.Helper()
	args := []string{"get", objects, "-o", "jsonpath=" + path}
	if !strings.Contains(objects, "/") {
		args = append(args, "-A")
	}
	s.until(objects+" shows "+text, func() bool { return strings.Contains(s.kubectl(args...), text) })
}

func (s *site) untilEvent(text string) { s.untilShows("events", "{.items[*].message}", text) }

// requireOnlyLoopback is for a program that listens on every interface.
func requireOnlyLoopback(t *testing.T) {
	t.Helper()
	for _, device := range must(net.Interfaces())(t) {
		require.False(t, device.Flags&net.FlagUp != 0 && device.Flags&net.FlagLoopback == 0, "run this in a network namespace, as make does: %s is up", device.Name)
	}
}

// playStates judges the answers for each state. It then follows the first fix, and each other that is verified, each on a cluster of its own.
func playStates[S stage](t *testing.T, prefix string, start func(livingCluster) S, states []stagedState[S]) {
	var outcomes tally
	t.Run("states", func(t *testing.T) {
		for _, state := range states {
			name := strings.NewReplacer(" ", "-", ",", "").Replace(strings.ToLower(state.name)) // It goes into paths, and kubectl splits those at commas.
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				for position, count := 0, 1; position < count; position++ {
					t.Run(fmt.Sprint("fix ", position), func(t *testing.T) {
						s := start(borrowWithKubelets(t))
						state.stage(s)
						fixes, isRight := judgeState(s.home(), prefix+"-"+name, state.key, position == 0, &outcomes)
						fixes = append(fixes[:1:1], slices.DeleteFunc(fixes[1:], func(fix printedFix) bool { return !fix.Verified })...)
						count = len(fixes)
						require.Less(t, position, count, "the state has not come about in the same way again: %+v", fixes)
						fix := fixes[position]
						works := followFix(s, fix, state.mend, position == 0)
						if position == 0 && isRight && works {
							outcomes.add("right, and the first fix works")
						}
						if fix.Verified {
							outcomes.add("verified fixes")
							assert.True(t, works, "a verified fix has failed: %s", fix.Text)
						}
					})
				}
			})
		}
	})
	outcomes.log(t)
	assert.GreaterOrEqual(t, float64(outcomes.counts["right, and the first fix works"]), 0.9*float64(outcomes.counts["states"]))
}

// judgeState returns the fixes. Unless counts is set, the state has been judged before.
func judgeState(s *site, name string, key answerkey.Key, counts bool, outcomes *tally) (fixes []printedFix, isRight bool) {
	path := filepath.Join(s.t.TempDir(), name+".json.gz")
	s.succeeds(s.run("snapshot", path))
	saved := answerkey.Saved{Key: key, SavedAt: time.Now().UTC().Truncate(time.Second)}
	live := func(args ...string) string {
		r := s.succeeds(s.run(args...))
		assert.NotContains(s.t, r.stderr, "Warning")
		return r.stdout
	}
	run := key.FromSnapshot(live, path, saved.SavedAt)
	fixes = fixesIn(s.t, run("explain", "-o", "json"))
	require.NotEmpty(s.t, fixes)
	if !counts {
		return fixes, true
	}

	misses := key.ExplainMisses(run)
	assert.Empty(s.t, key.PlanMisses(run))
	if key.Later == 0 && key.Coming == 0 { // Any other state may have passed by now.
		misses = append(misses, key.ExplainMisses(live)...)
		assert.Empty(s.t, key.PlanMisses(live))
	}
	outcomes.add("states")
	s.t.Logf("misses: %q\n%s%s", misses, run("explain"), run("plan"))
	if *saveStates != "" && len(misses) == 0 {
		require.NoError(s.t, os.WriteFile(filepath.Join(*saveStates, filepath.Base(path)), must(os.ReadFile(path))(s.t), 0o600))
		require.NoError(s.t, os.WriteFile(filepath.Join(*saveStates, name+".key.json"), append(must(json.Marshal(saved))(s.t), '\n'), 0o600))
	}
	return fixes, len(misses) == 0
}

// followFix reports whether the whole workload then runs, and no other has lost a pod.
func followFix[S stage](on S, fix printedFix, mend func(S), isFirst bool) bool {
	s := on.home()
	before := s.readyPods()
	delete(before, answerkey.Workload)
	if mend != nil && (isFirst || len(fix.Manual) > 0) {
		mend(on)
	}
	on.follow(fix)
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		after := s.readyPods()
		return s.runsWhole(on.app()) && !slices.ContainsFunc(slices.Collect(maps.Keys(before)), func(name string) bool { return after[name] < before[name] }), nil
	})
	if err != nil {
		s.t.Logf("%s did not work:\n%s", fix.Text, s.run("explain").stdout)
	}
	return err == nil
}
