package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/source"
	"github.com/unschedwatch/unschedwatch/internal/source/snapshot"
)

// Files names some files, folders or archives. They are read once and at the start,
// so this also says what will be asked of them beyond [source.Options.Kinds].
type Files struct {
	// Paths may have "-", which stands for Stdin.
	Paths []string
	Stdin io.Reader
	// PodNames has the names that [source.Origin.PodsNamed] will be given.
	PodNames []string
	// Untrimmed, if set, picks the objects that will be asked for with [source.Query.Untrimmed].
	Untrimmed func(catalog.Kind, types.NamespacedName) bool
}

// saved is the [source.Origin] of some files, all of whose objects are in the model already.
type saved struct {
	reader  *Reader
	cluster *fit.Cluster
}

// Open reads files, and returns a source that has all of them.
func Open(ctx context.Context, files Files, options source.Options) (*source.Source, error) {
	cluster := fit.New(options.Fit)
	reader := New(Options{Cluster: cluster, Kinds: options.Kinds, PodNames: files.PodNames, Untrimmed: files.Untrimmed})
	s := source.New(&saved{reader, cluster}, cluster, options)
	if err := files.readInto(ctx, reader, func(note string) { s.Notef("%s", note) }); err != nil {
		return nil, err
	}
	if !reader.SawPods() {
		s.Notef("Warning: the input holds only other kinds than Pod. Save a cluster with: %s", snapshot.Command)
	}
	return s, nil
}

// Visit shows visit each object of the files, and keeps none. It is for manifests.
func (f Files) Visit(ctx context.Context, note func(string), visit func(Object) error) error {
	return f.readInto(ctx, NewVisitor(visit), note)
}

func (f Files) readInto(ctx context.Context, reader *Reader, note func(string)) error {
	done := make(chan error, 1)
	go func() { // A read from stdin cannot be cancelled, so it is left behind.
		var err error
		for i := 0; i < len(f.Paths) && err == nil; i++ {
			if f.Paths[i] == "-" {
				err = reader.Read("stdin", f.Stdin)
			} else {
				err = reader.ReadPath(f.Paths[i])
			}
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return fmt.Errorf("interrupted: %w", ctx.Err())
	case err := <-done:
		if err != nil {
			return source.BadInput(err)
		}
	}
	notes, err := reader.Finish()
	if err != nil {
		return source.BadInput(err)
	}
	for _, text := range notes {
		note(text)
	}
	return nil
}

func (f *saved) Facts() source.Facts {
	facts := source.Facts{Manifests: f.reader.Manifests(), HasOnlyManifests: f.reader.HasOnlyManifests(), Advice: "Save all that can be checked with: " + snapshot.Command}
	for _, summary := range f.reader.Snapshots() {
		facts.LacksTemplateDetails, facts.Advice = true, ""
		if summary.Time.After(facts.SavedAt) {
			facts.SavedAt = summary.Time
		}
	}
	return facts
}

func (f *saved) WaitingPods(_ context.Context, selection podset.Selection) ([]*v1.Pod, error) {
	return source.Waiting(f.reader.Pods(), selection), nil
}

func (f *saved) PodsNamed(_ context.Context, name types.NamespacedName) ([]*v1.Pod, error) {
	return slices.DeleteFunc(f.reader.Pods(), func(pod *v1.Pod) bool { return !isCalled(pod, name) }), nil
}

func isCalled(object metav1.Object, name types.NamespacedName) bool {
	return object.GetName() == name.Name && (name.Namespace == "" || object.GetNamespace() == name.Namespace)
}

func (f *saved) LookUp(_ context.Context, kind catalog.Kind, name types.NamespacedName) source.Presence {
	objects := (*store.Store)(f.cluster.Objects())
	for object := range objects.All(kind) {
		if isCalled(object, name) {
			return source.Exists
		}
	}
	if objects.IsWhole(kind, name.Namespace) {
		return source.Missing
	}
	return source.MayExist
}

func (f *saved) DescribeMissingNamespace(_ context.Context, name string) string {
	if name == "" || f.reader.HasNamespace(name) {
		return ""
	}
	return fmt.Sprintf("the namespace %q does not exist in the input", name)
}

func (f *saved) Feed(_ context.Context, tracker source.NodeTracker, pods []*v1.Pod) error {
	if len(f.cluster.Nodes()) == 0 && !f.cluster.IsComplete(fit.Nodes) {
		return fmt.Errorf("--on-new-nodes needs nodes: %w", f.gap(catalog.Nodes))
	}
	tracker.LoadCluster(f.cluster, pods)
	return nil
}

func (f *saved) Load(_ context.Context, cluster *fit.Cluster, query source.Query) (*fit.Cluster, error) {
	return cluster, f.gap(query.Kind)
}

func (f *saved) gap(kind catalog.Kind) error {
	switch err := f.reader.Gap(kind); {
	case err == nil:
		return nil
	case errors.Is(err, ErrNotSaved), errors.Is(err, ErrPartial):
		return source.BadInput(fmt.Errorf("%s %w; save a cluster with: %s", kind, err, snapshot.Command))
	default:
		return source.BadInput(err)
	}
}

// DescribeGaps is silent on Events and the like that a dump simply does not have, as most do not.
func (f *saved) DescribeGaps(gaps map[catalog.Kind]error) (notes []string) {
	if gaps[catalog.Nodes] != nil {
		return []string{"The input has no nodes, so this rests on the scheduler's messages alone. Save them with: " + snapshot.Command}
	}
	var lacking []string
	for _, entry := range catalog.All() {
		switch err := gaps[entry.Kind]; {
		case err == nil:
		case !errors.Is(err, ErrNotSaved) && !errors.Is(err, ErrPartial):
			notes = append(notes, fmt.Sprintf("Some answers are unknown, because %v.", err))
		case entry.Kind == catalog.Pods: // It does have some that wait.
			lacking = append(lacking, "running pods")
		case entry.Has(catalog.ForFit):
			lacking = append(lacking, string(entry.Kind))
		}
	}
	if len(lacking) > 0 {
		notes = append(notes, fmt.Sprintf("The input lacks %s, so the answers that need them are unknown. Save them with: %s", units.List(lacking), snapshot.Command))
	}
	return notes
}
