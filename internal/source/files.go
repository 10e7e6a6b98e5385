package source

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
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
	"github.com/unschedwatch/unschedwatch/internal/source/snapshot"
)

// Files names some files, folders or archives. They are read once and at the start,
// so this also says what will be asked of them beyond [Options.Kinds].
type Files struct {
	// Paths may have "-", which stands for Stdin.
	Paths []string
	Stdin io.Reader
	// PodNames has the names that [Origin.PodsNamed] will be given.
	PodNames []string
	// Untrimmed, if set, picks the objects that will be asked for with [Query.Untrimmed].
	Untrimmed func(catalog.Kind, types.NamespacedName) bool
}

// saved is some files, all of whose objects are in the model already.
type saved struct {
	reader  *dump.Reader
	cluster *fit.Cluster
}

// FromFiles reads files, and returns a source that has all of them.
func FromFiles(ctx context.Context, files Files, options Options) (*Source, error) {
	s := newSource(options)
	reader := dump.New(dump.Options{Cluster: s.cluster, Kinds: options.Kinds, PodNames: files.PodNames, Untrimmed: files.Untrimmed})
	if err := files.readInto(ctx, reader, s.options.Note); err != nil {
		return nil, err
	}
	if !reader.SawPods() {
		s.Notef("Warning: the input holds only other kinds than Pod. Save a cluster with: %s", snapshot.Command)
	}
	s.Origin = &saved{reader, s.cluster}
	return s, nil
}

// Visit shows visit each object of the files, and keeps none. It is for manifests.
func (f Files) Visit(ctx context.Context, note func(string), visit func(dump.Object) error) error {
	return f.readInto(ctx, dump.NewVisitor(visit), note)
}

func (f Files) readInto(ctx context.Context, reader *dump.Reader, note func(string)) error {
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
			return BadInput(err)
		}
	}
	notes, err := reader.Finish()
	if err != nil {
		return BadInput(err)
	}
	for _, text := range notes {
		note(text)
	}
	return nil
}

func (f *saved) Facts() Facts {
	facts := Facts{Manifests: f.reader.Manifests(), HasOnlyManifests: f.reader.HasOnlyManifests(), Advice: "Save all that can be checked with: " + snapshot.Command}
	for _, summary := range f.reader.Snapshots() {
		facts.LacksTemplateDetails, facts.Advice = true, ""
		if summary.Time.After(facts.SavedAt) {
			facts.SavedAt = summary.Time
		}
	}
	return facts
}

func (f *saved) WaitingPods(_ context.Context, selection podset.Selection) ([]*v1.Pod, error) {
	return Waiting(f.reader.Pods(), selection), nil
}

func (f *saved) PodsNamed(_ context.Context, name types.NamespacedName) ([]*v1.Pod, error) {
	return slices.DeleteFunc(f.reader.Pods(), func(pod *v1.Pod) bool { return !isCalled(pod, name) }), nil
}

func isCalled(object metav1.Object, name types.NamespacedName) bool {
	return object.GetName() == name.Name && (name.Namespace == "" || object.GetNamespace() == name.Namespace)
}

func (f *saved) LookUp(_ context.Context, kind catalog.Kind, name types.NamespacedName) Presence {
	objects := (*store.Store)(f.cluster.Objects())
	for object := range objects.All(kind) {
		if isCalled(object, name) {
			return Exists
		}
	}
	if objects.IsWhole(kind, name.Namespace) {
		return Missing
	}
	return MayExist
}

func (f *saved) DescribeMissingNamespace(_ context.Context, name string) string {
	if name == "" || f.reader.HasNamespace(name) {
		return ""
	}
	return fmt.Sprintf("the namespace %q does not exist in the input", name)
}

func (f *saved) Feed(_ context.Context, tracker NodeTracker, pods []*v1.Pod) error {
	if len(f.cluster.Nodes()) == 0 && !f.cluster.IsComplete(fit.Nodes) {
		return fmt.Errorf("--on-new-nodes needs nodes: %w", f.gap(catalog.Nodes))
	}
	tracker.LoadCluster(f.cluster, pods)
	return nil
}

func (f *saved) load(_ context.Context, cluster *fit.Cluster, query Query) (*fit.Cluster, error) {
	return cluster, f.gap(query.Kind)
}

func (f *saved) gap(kind catalog.Kind) error {
	switch err := f.reader.Gap(kind); {
	case err == nil:
		return nil
	case errors.Is(err, dump.ErrNotSaved), errors.Is(err, dump.ErrPartial):
		return BadInput(fmt.Errorf("%s %w; save a cluster with: %s", kind, err, snapshot.Command))
	default:
		return BadInput(err)
	}
}

// describeGaps is silent on Events and the like that a dump simply does not have, as most do not.
func (f *saved) describeGaps(gaps map[catalog.Kind]error) (notes []string) {
	if gaps[catalog.Nodes] != nil {
		return []string{"The input has no nodes, so this rests on the scheduler's messages alone. Save them with: " + snapshot.Command}
	}
	var lacking []string
	for _, entry := range catalog.All() {
		switch err := gaps[entry.Kind]; {
		case err == nil:
		case !errors.Is(err, dump.ErrNotSaved) && !errors.Is(err, dump.ErrPartial):
			notes = append(notes, fmt.Sprintf("Some answers are unknown, because %v.", err))
		case entry.Kind == catalog.Pods: // It does have some that wait.
			lacking = append(lacking, "running pods")
		case entry.Has(catalog.ForFit):
			lacking = append(lacking, string(entry.Kind))
		}
	}
	if len(lacking) > 0 {
		notes = append(notes, fmt.Sprintf("The input lacks %s, so the answers that need them are unknown. Save them with: %s", listOf(lacking), snapshot.Command))
	}
	return notes
}
