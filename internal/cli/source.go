package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/dra"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
	"github.com/unschedwatch/unschedwatch/recent"
)

// sourceFlags choose between a cluster and files, and the pods within them.
type sourceFlags struct {
	selectionFlags
	files []string
	now   timeValue
}

func (f *sourceFlags) bind(cmd *cobra.Command) {
	f.selectionFlags.bind(cmd)
	cmd.Flags().StringArrayVarP(&f.files, "filename", "f", nil, "read this snapshot or dump, which may be a folder or an archive, and no cluster; - is stdin; repeatable")
	cmd.Flags().Var(&f.now, "now", "with -f, take this RFC 3339 time as the present; a snapshot knows its own")
}

func fitOptions() fit.Options { return fit.Options{Rules: append(recent.Rules(), dra.Rule())} }

// clock returns the real clock, which --now stops, and so does a snapshot once it has been opened.
func (f *sourceFlags) clock() clock.WithTicker { return sourceClock{now: &f.now.Time} }

type sourceClock struct {
	clock.RealClock
	now *time.Time
}

func (c sourceClock) Now() time.Time { return cmp.Or(*c.now, time.Now()) }

func (c sourceClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// sourceNeeds is what a command will ask of its source.
type sourceNeeds struct {
	kinds     []catalog.Kind
	podNames  []string
	untrimmed func(catalog.Kind, types.NamespacedName) bool
	// needsCluster is set if the answer for manifests alone would pass for "all is well".
	needsCluster bool
	// keepsSpecs is [fit.Options.KeepSpecs].
	keepsSpecs bool
	// whyNotFiles, if set, says why the command can only use a cluster.
	whyNotFiles string
	// isGate is set if the exit code will be taken for a verdict on all that was given.
	isGate bool
}

// openSource is a source, and the pods that are selected in it.
type openSource struct {
	*source.Source
	selection podset.Selection
}

func (a *app) sourceOptions(needs sourceNeeds) source.Options {
	options := source.Options{Fit: fitOptions(), Kinds: needs.kinds, Note: a.note, Progress: a.countObjects}
	options.Fit.KeepSpecs = needs.keepsSpecs
	return options
}

// open turns the flags into a source. From here on, no command can tell files from a cluster.
func (f *sourceFlags) open(ctx context.Context, a *app, needs sourceNeeds) (*openSource, error) {
	selected, err := f.resolve(a)
	if err != nil {
		return nil, err
	}
	if len(f.files) > 0 {
		if needs.whyNotFiles != "" {
			return nil, badInputf("%s", needs.whyNotFiles)
		}
		files := dump.Files{Paths: f.files, Stdin: a.stdin, PodNames: needs.podNames, Untrimmed: needs.untrimmed}
		src, err := dump.Open(ctx, files, a.sourceOptions(needs))
		if err != nil {
			return nil, err
		}
		return &openSource{src, selected}, errors.Join(a.checkManifests(src.Facts(), needs), f.setTime(ctx, src))
	}
	if !f.now.IsZero() {
		return nil, badInputf("--now goes with -f: a live cluster is judged by the real clock")
	}
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	return &openSource{source.FromCluster(c, a.sourceOptions(needs)), f.within(c, selected)}, c.probe(ctx)
}

// defaultNamespace returns that of the manifests which name none, as kubectl apply would choose it.
func (f *sourceFlags) defaultNamespace(a *app, hasManifests bool) (string, error) {
	if !hasManifests || len(f.files) > 0 {
		return cmp.Or(a.cluster.overrides.Context.Namespace, metav1.NamespaceDefault), nil
	}
	client, err := a.client()
	if err != nil {
		return "", err
	}
	return client.namespace, nil
}

// setTime takes the time of a snapshot as the present, or the last that a dump with an autoscaler has, unless --now gives another.
func (f *sourceFlags) setTime(ctx context.Context, src *source.Source) error {
	pods, err := src.WaitingPods(ctx, podset.Selection{})
	if f.now.IsZero() {
		f.now.Time = cmp.Or(src.Facts().SavedAt, src.LastSeenAutoscaling(pods))
		return err
	}
	if slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return pod.CreationTimestamp.After(f.now.Time) }) {
		src.Notef("Warning: some pods were created after --now, so their ages are wrong. Give the time of the dump.")
	}
	return err
}

// checkManifests keeps manifests that were given to -f from passing for workloads that are well.
func (a *app) checkManifests(facts source.Facts, needs sourceNeeds) error {
	useAdd := fmt.Sprintf("To see whether they would be scheduled, run: %s plan --add FILE", a.name())
	switch {
	case needs.needsCluster && facts.HasOnlyManifests:
		return badInputf("the input holds manifests, and no pods of a cluster. %s", useAdd)
	case len(facts.Manifests) > 0 && needs.isGate:
		return badInputf("%s holds manifests, which -f does not check. %s", facts.Manifests[0], useAdd)
	case len(facts.Manifests) > 0 && needs.needsCluster:
		a.notef("Warning: %s has workloads that seem not to have been applied. %s", facts.Manifests[0], useAdd)
	}
	return nil
}

func (a *app) noteNoPodsWait(ctx context.Context, src *openSource) {
	scope := src.selection.Scope()
	if missing := src.DescribeMissingNamespace(ctx, src.selection.Namespace); missing != "" {
		scope += ": " + missing
	}
	a.notef("No pods wait for a node %s.", scope)
}
