package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
	"github.com/unschedwatch/unschedwatch/lister"
)

// sourceFlags choose between a cluster and files, and the pods within them.
type sourceFlags struct {
	selectionFlags
	files []string
	now   timeValue
	// modelKinds is set by a command that needs a model, to the kinds that may be read for it.
	modelKinds []fit.Kind
	// withRelated is set by a command that needs Events and workloads too.
	withRelated bool
	// refusesManifests is set by a command whose answer for manifests would pass for "all is well".
	refusesManifests bool
	// visit, if set, is shown each object of a dump.
	visit func(dump.Object) error
}

func (f *sourceFlags) bind(cmd *cobra.Command) {
	f.selectionFlags.bind(cmd)
	cmd.Flags().StringArrayVarP(&f.files, "filename", "f", nil, "read this dump, which may be a folder or an archive, and no cluster; - is stdin; repeatable")
	cmd.Flags().Var(&f.now, "now", "with -f, take this RFC 3339 time as the present")
}

// clock returns the real clock, or one that --now has stopped.
func (f *sourceFlags) clock() clock.WithTicker {
	if f.now.IsZero() {
		return clock.RealClock{}
	}
	return stoppedClock{now: f.now.Time}
}

type stoppedClock struct {
	clock.RealClock
	now time.Time
}

func (c stoppedClock) Now() time.Time { return c.now }

func (c stoppedClock) Since(t time.Time) time.Duration { return c.now.Sub(t) }

// source is where pods and nodes come from. Exactly one of cluster and dump is set.
type source struct {
	cluster     *cluster
	dump        *dump.Reader
	selection   podset.Selection
	modelKinds  []fit.Kind
	withRelated bool
}

func (f *sourceFlags) open(ctx context.Context, a *app, named ...types.NamespacedName) (*source, error) {
	selected, err := f.resolve(a)
	if err != nil {
		return nil, err
	}
	if len(f.files) > 0 {
		dump, err := f.readFiles(ctx, a, named)
		if err != nil {
			return nil, err
		}
		if !f.now.IsZero() && slices.ContainsFunc(dump.Pods(), func(pod *v1.Pod) bool { return pod.CreationTimestamp.After(f.now.Time) }) {
			a.notef("Warning: some pods were created after --now, so their ages are wrong. Give the time of the dump.")
		}
		return &source{dump: dump, selection: selected, modelKinds: f.modelKinds}, nil
	}
	if !f.now.IsZero() {
		return nil, badInputf("--now goes with -f: a live cluster is judged by the real clock")
	}
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	return &source{cluster: c, selection: f.within(c, selected), modelKinds: f.modelKinds, withRelated: f.withRelated}, c.probe(ctx)
}

func (f *sourceFlags) readFiles(ctx context.Context, a *app, named []types.NamespacedName) (*dump.Reader, error) {
	var names []string
	for _, name := range named {
		names = append(names, name.Name)
	}
	saved := dump.New(names...)
	saved.Fill(fit.New(fitOptions()), f.modelKinds)
	if f.withRelated {
		saved.KeepRelated()
	}
	saved.Visit(f.visit)
	if err := a.readInto(ctx, saved, f.files); err != nil {
		return nil, err
	}
	switch {
	case f.refusesManifests && saved.HasOnlyManifests():
		return nil, badInputf("the input holds manifests, and no pods of a cluster. %s", a.useAdd())
	case !saved.SawPods():
		a.notef("Warning: the input holds only other kinds than Pod. Save pods with: kubectl get pods,nodes -A -o json")
	}
	return saved, nil
}

// readInto reads files, of which "-" is stdin.
func (a *app) readInto(ctx context.Context, into *dump.Reader, files []string) error {
	done := make(chan error, 1)
	ticking := a.startProgress("Reading the input")
	defer ticking.end()
	go func() { // A read from stdin cannot be cancelled, so it is left behind.
		var err error
		for i := 0; i < len(files) && err == nil; i++ {
			if files[i] == "-" {
				err = into.Read("stdin", a.stdin)
			} else {
				err = into.ReadPath(files[i])
			}
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return fmt.Errorf("interrupted: %w", ctx.Err())
	case err := <-done:
		if err != nil {
			return badInput(err)
		}
	}
	notes, err := into.Finish()
	if err != nil {
		return badInput(err)
	}
	for _, note := range notes {
		ticking.note(note)
	}
	return nil
}

// pods returns the selected pods that wait for a node, in the lister's order.
func (s *source) pods(ctx context.Context) ([]*v1.Pod, error) {
	if s.dump == nil {
		return lister.Fetch(ctx, s.cluster, listerOptions(s.selection), conditions.States()...)
	}
	return slices.DeleteFunc(s.dump.Pods(), func(pod *v1.Pod) bool {
		return conditions.StateOf(pod) == conditions.None || !s.selection.Has(pod)
	}), nil
}

// named returns the pods with a name, whatever their state. A dump of all
// namespaces can have several.
func (s *source) named(ctx context.Context, name types.NamespacedName) ([]*v1.Pod, error) {
	scope := podset.Selection{Namespace: cmp.Or(name.Namespace, s.selection.Namespace)}
	var pods []*v1.Pod
	switch {
	case s.dump != nil:
		pods = slices.DeleteFunc(s.dump.Pods(), func(pod *v1.Pod) bool { return pod.Name != name.Name || !scope.Has(pod) })
	case scope.Namespace == "":
		return nil, badInputf("with -A, name the pod as NAMESPACE/%s", name.Name)
	default:
		pod, err := s.cluster.CoreV1().Pods(scope.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if err == nil {
			pods = append(pods, pod)
		} else if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("get pods: %w", err)
		}
	}
	if len(pods) == 0 {
		return nil, s.notFound(ctx, "pod", name.Name, scope)
	}
	return pods, nil
}

func (a *app) noteNoPodsWait(ctx context.Context, src *source) {
	scope := describeScope(src.selection)
	if missing := src.describeMissingNamespace(ctx, src.selection.Namespace); missing != "" {
		scope += ": " + missing
	}
	a.notef("No pods wait for a node %s.", scope)
	if src.dump != nil && src.dump.HasManifests() {
		a.notef("The input has workloads that seem not to have been applied. %s", a.useAdd())
	}
}

func (a *app) useAdd() string {
	return fmt.Sprintf("To see whether they would be scheduled, run: %s plan --add FILE", a.name())
}
