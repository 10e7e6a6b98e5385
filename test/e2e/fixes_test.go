package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/test/remedy"
)

var (
	incidents    = flag.Int("incidents", 12, "generated incidents whose fixes are carried out")
	manifests    = flag.Int("manifests", 8, "generated manifests that are planned, and then applied")
	mostClusters = flag.Int("clusters", 5, "how many control planes may play those side by side")
	firstSeed    = flag.Int("first-seed", 0, "the seed of the first of those")
)

// controllerBackoff is how long a controller may take to try again, after it has been refused for as long as an incident takes to stage.
const controllerBackoff = 45 * time.Second

// printedFix is all that is taken from the JSON.
type printedFix struct {
	Text       string
	Verified   bool
	Places, Of int
	Add        []struct {
		Like  string
		Count int
	}
	Manual   []string
	Commands [][]string
}

// fixesFor returns those of the groups of the workload called app.
func (s *site) fixesFor(args ...string) []printedFix {
	return fixesIn(s.t, s.succeeds(s.run(append([]string{"explain", "-o", "json"}, args...)...)).stdout)
}

func fixesIn(t *testing.T, explained string) (fixes []printedFix) {
	var output struct {
		Items []struct {
			Workload struct{ Name string }
			Fixes    []printedFix
		}
	}
	require.NoError(t, json.Unmarshal([]byte(explained), &output))
	for _, item := range output.Items {
		if item.Workload.Name == "app" {
			fixes = append(fixes, item.Fixes...)
		}
	}
	return fixes
}

// carryOutFix adds a fix's nodes one after another, and runs its commands.
func (s *site) carryOutFix(fix printedFix) {
	var present []runtime.Object
	for _, list := range []ctrlclient.ObjectList{&v1.NodeList{}, &storagev1.CSIStorageCapacityList{}, &resourcev1.ResourceSliceList{}} {
		if err := s.objects.List(s.ctx, list); !meta.IsNoMatchError(err) {
			require.NoError(s.t, err)
			present = append(present, must(meta.ExtractList(list))(s.t)...)
		}
	}
	for _, add := range fix.Add {
		for i := range add.Count {
			for _, object := range remedy.NewNodeLike(present, add.Like, fmt.Sprint(add.Like, "-added-", i)) {
				s.create(object.(ctrlclient.Object))
			}
		}
	}
	for _, command := range fix.Commands {
		require.Equal(s.t, "kubectl", command[0])
		s.elsewhere.kubectl(command[1:]...) // Its default namespace is another.
	}
}

// stage returns false if the blueprint's workload does not get stuck.
func (s *site) stage(b *blueprint) bool {
	if !s.prepare(b) {
		return false
	}
	for i, version := range b.versions {
		s.applyObjects(version.object())
		if s.within(shortWhile, func() bool { return s.runsWhole(version.object()) }) && i == len(b.versions)-1 {
			return false
		}
	}
	return true
}

// tally counts outcomes by name.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(names ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	for _, name := range names {
		t.counts[name]++
	}
}

func (t *tally) log(to *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(t.counts)) {
		to.Logf("%4d %s", t.counts[name], name)
	}
}

// A program cannot do what is manual, so a fix counts here only if it has no such step.
// The exception is a fault that has a chore, such as a dead driver: some fix must ask for that.
func TestVerifiedFixesGetTheWholeWorkloadRunning(t *testing.T) {
	t.Parallel()
	var outcomes tally
	inParallel(t, *incidents, func(s *site, seed int) {
		b, names := newIncident(seed, 0)
		for attempt := 1; !s.stage(b); attempt++ {
			require.Less(s.t, attempt, 20, "%v makes no incident", names)
			s.sweep()
			s.kubectl("delete", "resourcequotas,limitranges", "--all")
			b, names = newIncident(seed, attempt)
		}
		fixes, before := s.fixesFor(), s.readyPods()
		describe := func(outcome string) {
			outcomes.add(outcome)
			s.t.Logf("%s: %s with %q\n%s", outcome, b.app().kind, names, s.run("explain").stdout)
		}
		outcomes.add("incidents", fmt.Sprint("incidents with ", units.Count(len(names), "fault")), "incidents of a "+b.app().kind)
		i := slices.IndexFunc(fixes, func(fix printedFix) bool { return fix.Verified && len(fix.Manual) == 0 })
		switch isVerified := func(fix printedFix) bool { return fix.Verified }; {
		case b.chore != nil:
			outcomes.add("incidents that take a person")
			i = slices.IndexFunc(fixes, func(fix printedFix) bool {
				return strings.Contains(strings.ToLower(fix.Text), strings.ToLower(b.chore.words))
			})
			if i < 0 {
				describe("has no fix with the step that it takes")
				return
			}
			b.chore.do(s)
		case i < 0 && slices.ContainsFunc(fixes, isVerified):
			describe("has a verified fix only with manual steps")
			return
		case i < 0:
			describe("has no verified fix")
			return
		case slices.IndexFunc(fixes, isVerified) < i:
			outcomes.add("fixed by a later fix, as the first has manual steps")
		}
		s.t.Logf("%s with %q: %+v", b.app().kind, names, fixes[i])
		if b.chore == nil {
			s.carryOutFix(fixes[i])
		}
		outcomes.add("carried out")
		delete(before, "app")
		isUnharmed := func() bool {
			after := s.readyPods()
			return !slices.ContainsFunc(slices.Collect(maps.Keys(before)), func(name string) bool { return after[name] < before[name] })
		}
		isMended := s.within(controllerBackoff, func() bool { return s.runsWhole(b.app().object()) && isUnharmed() })
		switch {
		case isMended:
			outcomes.add("whole")
		case !isUnharmed():
			describe("harmful")
		default:
			describe("not whole")
			s.t.Log(s.kubectl("get", "pods", "-A", "-o", "wide"))
		}
	})
	outcomes.log(t)
	count := func(name string) float64 { return float64(outcomes.counts[name]) }
	assert.Zero(t, count("harmful"))
	assert.GreaterOrEqual(t, count("whole"), 0.98*count("carried out"))
	assert.Zero(t, count("has no fix with the step that it takes"))
	chores := count("incidents that take a person")
	assert.GreaterOrEqual(t, count("carried out")-chores, math.Floor(0.85*(count("incidents")-chores)))
}
