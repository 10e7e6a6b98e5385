package fit_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
)

func identity(object runtime.Object) string {
	meta := object.(metav1.Object)
	return fmt.Sprintf("%T %s/%s", object, meta.GetNamespace(), meta.GetName())
}

// tracked is a model, with the objects that it should now hold.
type tracked struct {
	*fit.Cluster
	objects map[string]runtime.Object
}

func TestAnySeriesOfChangesEndsAsAFreshModel(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		generated := clustergen.Small(seed)
		pods, pool := generated.Waiting[:15], generated.Objects()
		// Updates come from giving each object's name to another of its kind.
		others := slices.Concat(clustergen.Small(seed+100).Objects(), pool)
		for _, object := range slices.Clone(pool) {
			for {
				if other := others[random.IntN(len(others))]; fmt.Sprintf("%T", other) == fmt.Sprintf("%T", object) {
					renamed := other.DeepCopyObject()
					renamed.(metav1.Object).SetNamespace(object.(metav1.Object).GetNamespace())
					renamed.(metav1.Object).SetName(object.(metav1.Object).GetName())
					pool = append(pool, renamed)
					break
				}
			}
		}

		models := []tracked{{clustergen.Model(), map[string]runtime.Object{}}}
		results := map[*fit.Result][]fit.NodeResult{}
		for step := range 1500 {
			m, object := models[random.IntN(len(models))], pool[random.IntN(len(pool))]
			switch {
			case step%400 == 399:
				models = append(models, tracked{m.Clone(), maps.Clone(m.objects)})
			case random.IntN(30) == 0:
				result := m.Check(pods[random.IntN(len(pods))])
				results[result] = result.Closest(math.MaxInt)
			case random.IntN(4) == 0:
				m.Delete(object)
				delete(m.objects, identity(object))
			default:
				m.Set(object)
				m.objects[identity(object)] = object
			}
		}
		for _, m := range models {
			fresh := clustergen.Model(slices.Collect(maps.Values(m.objects))...)
			require.Equal(t, clustergen.Answers(fresh, pods), clustergen.Answers(m.Cluster, pods), "seed %d", seed)
			require.Equal(t, fresh.Lacks(pods), m.Lacks(pods))
		}
		for result, before := range results {
			require.Equal(t, before, result.Closest(math.MaxInt), "seed %d: a result has changed with its model", seed)
		}
	}
}

func TestFirstFitAgreesWithCheck(t *testing.T) {
	for seed := range uint64(30) {
		generated := clustergen.Small(seed)
		model := clustergen.Model(generated.Objects()...)
		names := []string{"absent"}
		for _, node := range model.Nodes() {
			names = append(names, node.Name)
		}
		rand.New(rand.NewPCG(seed, 3)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, pod := range generated.Waiting {
			result := model.Check(pod)
			want := slices.IndexFunc(names, func(name string) bool {
				node, exists := result.Node(name)
				return exists && node.State == fit.Fits
			})
			require.Equal(t, want, model.FirstFit(pod, names), "seed %d, %s", seed, pod.Name)
		}
	}
}

func isOfKind(object runtime.Object, kind fit.Kind) bool {
	_, name, _ := strings.Cut(strings.ToLower(fmt.Sprintf("%T", object)), ".")
	return string(kind) == name+"s" || string(kind) == name+"es" || string(kind) == strings.TrimSuffix(name, "y")+"ies"
}

// FirstFit counts a pod's neighbours once, and then follows the changes. Check on a clone would end that, so a twin is asked.
func TestFirstFitFollowsChanges(t *testing.T) {
	fitted := 0
	for seed := range uint64(60) {
		generated, random := clustergen.Small(seed), rand.New(rand.NewPCG(seed, 4))
		model, twin := clustergen.Model(generated.Objects()...), clustergen.Model(generated.Objects()...)
		kinds, nodes := twin.NodeKinds(), twin.Nodes()
		for _, like := range generated.Waiting[:10] {
			for i := range 12 {
				pod := like.DeepCopy()
				pod.Name = fmt.Sprint(like.Name, "-", i)
				node, other := nodes[random.IntN(len(nodes))], generated.Running[random.IntN(len(generated.Running))]
				change, kind := random.IntN(8), kinds[random.IntN(len(kinds))]
				for _, c := range []*fit.Cluster{model, twin} {
					switch change {
					case 0:
						c.Delete(node)
					case 1:
						c.Set(node)
					case 2:
						c.Delete(other)
					case 3:
						require.NoError(t, c.AddNode(kind, pod.Name))
					}
				}
				var last string
				for _, answer := range twin.Check(pod).Closest(math.MaxInt) {
					require.Equal(t, answer.State == fit.Fits, model.FirstFit(pod, []string{answer.Name}) == 0, "seed %d, %s on %s", seed, pod.Name, answer.Name)
					if answer.State == fit.Fits {
						last = answer.Name
					}
				}
				if last != "" {
					require.NoError(t, errors.Join(model.Place(pod, last), twin.Place(pod, last)))
					fitted++
				}
			}
		}
	}
	assert.Greater(t, fitted, 1000)
}

func TestAnIncompleteModelIsNeverWrong(t *testing.T) {
	unknown := map[fit.Kind]int{}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 2))
		generated := clustergen.Small(seed)
		whole := clustergen.Model(generated.Objects()...)
		for _, unread := range clustergen.Kinds() {
			partial, share := fit.New(clustergen.FitOptions()), []float64{0, 0.5}[seed%2]
			for _, object := range generated.Objects() {
				if !isOfKind(object, unread) || random.Float64() < share {
					partial.Set(object)
				}
			}
			partial.MarkComplete(slices.DeleteFunc(clustergen.Kinds(), func(kind fit.Kind) bool { return kind == unread })...)
			for _, pod := range generated.Waiting {
				if unread == fit.DeviceClasses && needs.HasExtendedResource(pod) {
					continue // Without them, a resource that some nodes list is taken to come from a device plugin.
				}
				truth, guess := whole.Check(pod), partial.Check(pod)
				if guess.State() != fit.Unknown {
					require.Equal(t, truth.State(), guess.State(), "seed %d, %s without %s", seed, pod.Name, unread)
				}
				for _, state := range []fit.State{fit.Fits, fit.Blocked} {
					for node := range guess.Nodes(state) {
						if !slices.Contains(slices.Collect(truth.Nodes(state)), node) {
							said, _ := guess.Node(node.Name)
							t.Fatalf("seed %d, %s without %s: %v", seed, pod.Name, unread, said)
						}
					}
				}
				if guess.State() == fit.Unknown && truth.State() != fit.Unknown {
					unknown[unread]++
					require.Contains(t, strings.Join(guess.Unchecked(), ";"), string(unread)+" (not read)")
				}
			}
		}
	}
	// Each generated pod has its claims already, and so needs no template.
	needed := slices.DeleteFunc(clustergen.Kinds(), func(kind fit.Kind) bool { return kind == fit.ResourceClaimTemplates })
	assert.ElementsMatch(t, needed, slices.Collect(maps.Keys(unknown)), "each kind matters to some answer")
}

func TestChecksRunBesideChanges(t *testing.T) {
	generated := clustergen.Small(1)
	model := clustergen.Model(generated.Objects()...)
	want := clustergen.Answers(model, generated.Waiting)
	var group sync.WaitGroup
	for range 3 {
		// Setting an object that is there already changes no answer, at any instant.
		group.Go(func() {
			for _, object := range generated.Objects() {
				model.Set(object)
			}
		})
		group.Go(func() { assert.Equal(t, want, clustergen.Answers(model, generated.Waiting)) })
	}
	group.Wait()
}

func BenchmarkCheck(b *testing.B) {
	generated := clustergen.New(clustergen.Options{Seed: 1, Nodes: 1000, Running: 10_000, Waiting: 200, Minor: 37})
	model := clustergen.Model(generated.Objects()...)
	for i := 0; b.Loop(); i++ {
		model.Check(generated.Waiting[i%len(generated.Waiting)]).Closest(3)
	}
}

func BenchmarkCloneAndPlace(b *testing.B) {
	model := clustergen.Model(clustergen.New(clustergen.Options{Seed: 1, Nodes: 5000, Running: 150_000, Minor: 37}).Objects()...)
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "new"}}
	for b.Loop() {
		require.NoError(b, model.Clone().Place(pod, "node-1"))
	}
}
