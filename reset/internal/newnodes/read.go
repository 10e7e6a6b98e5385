package newnodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/lister"
)

const (
	// The background reader reads once in readInterval, with a burst of readBurst.
	readInterval = time.Minute
	readBurst    = 3
	// clockPoll is how often the reader looks at a clock that it cannot wait on.
	clockPoll = time.Second
	// fewNodes is the most whose pods are listed node by node, before all pods are.
	fewNodes = 10
	// nodeListTimeout is for the pods of one node.
	nodeListTimeout = 30 * time.Second
)

// Lend gives the background reader a client if it has none. It reports whether there is such a reader.
func (t *Tracker) Lend(client kubernetes.Interface) (isFollowing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client == nil {
		t.client = client
		t.wake()
	}
	return t.evidence == followed
}

func (t *Tracker) wake() {
	select {
	case t.wanted <- struct{}{}:
	default:
	}
}

// serve checks the suspects once the scheduler has settled, until ctx ends.
func (t *Tracker) serve(ctx context.Context) {
	var allowed time.Time
	for ctx.Err() == nil {
		due, client := t.nextRead()
		switch wait := later(due, allowed).Sub(t.clock.Now()); {
		case client == nil:
			select {
			case <-t.wanted:
			case <-ctx.Done():
			}
		case wait > 0:
			select {
			case <-time.After(min(wait, clockPoll)):
			case <-ctx.Done():
			}
		default:
			said := t.Unchecked()
			if hasRead, _ := t.checkAll(ctx, client, t.remainingSuspects()); hasRead { // It fails only if ctx ends.
				allowed = later(allowed, t.clock.Now().Add(-(readBurst-1)*readInterval)).Add(readInterval)
			}
			t.LogNews(ctx, said)
		}
	}
}

// nextRead returns no client if there is nothing to read, or nothing to read with.
func (t *Tracker) nextRead() (due time.Time, client kubernetes.Interface) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.suspects) == 0 {
		return time.Time{}, nil
	}
	if t.client == nil {
		t.unchecked.Insert("running pods (no client to read them with)")
	}
	first := slices.MinFunc(slices.Collect(maps.Values(t.suspects)), func(a, b suspect) int { return a.changed.Compare(b.changed) })
	return later(first.changed, t.lastWrite).Add(t.settle), t.client
}

// remainingSuspects drops those that the scheduler has answered meanwhile.
func (t *Tracker) remainingSuspects() (remaining []suspect) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, s := range t.suspects {
		known := t.pods[name]
		if known != nil && known.pod != nil && t.isInDoubt(known, known.pod, s.verdict) {
			remaining = append(remaining, suspect{known.pod, s.verdict, s.changed})
		} else {
			delete(t.suspects, name)
		}
	}
	return remaining
}

func (t *Tracker) isInDoubt(known *knownPod, pod *v1.Pod, verdict time.Time) bool {
	known.forgetVoidCheck(pod)
	from := known.unansweredFrom(pod, verdict)
	_, fits := known.check.fitsFrom(from)
	return conditions.StateOf(pod) == conditions.Unschedulable && (fits || t.resume(known, pod, from))
}

// Verify checks now those of pods that are in doubt, unless t has a snapshot of the cluster or
// has just checked them. It fails only if ctx ends.
func (t *Tracker) Verify(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod) error {
	_, err := t.checkAll(ctx, client, t.suspectsAmong(pods))
	return err
}

func (t *Tracker) suspectsAmong(pods []*v1.Pod) (suspects []suspect) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch t.evidence {
	case saved:
		return nil
	case assumed:
		t.rely(onRequest, nil)
	}
	// No departure will be seen of a pod that was never observed.
	maps.DeleteFunc(t.pods, func(_ types.NamespacedName, known *knownPod) bool {
		return known.pod == nil && !t.isCurrent(known.check)
	})
	for _, pod := range pods {
		if pod == nil {
			continue
		}
		known, verdict := cmp.Or(t.pods[nameOf(pod)], &knownPod{}), conditions.TransitionTime(pod)
		if t.isInDoubt(known, pod, verdict) && (known.check.covers != t.serial || !t.isCurrent(known.check)) {
			t.pods[nameOf(pod)] = known
			suspects = append(suspects, suspect{pod: pod, verdict: verdict})
		}
	}
	return suspects
}

// checkAll reads no more than it takes to judge the suspects. What blocks a pod
// in a model that lacks objects would block it in a whole one too.
func (t *Tracker) checkAll(ctx context.Context, client kubernetes.Interface, suspects []suspect) (hasRead bool, err error) {
	if len(suspects) == 0 {
		return false, nil
	}
	t.mu.Lock()
	made, model, withClaims := t.moment(), t.modelOfNodes(), t.podsWithClaims()
	t.mu.Unlock()

	suspects, nodes := t.ruleOut(model, made, suspects)
	hasRead = len(suspects) > 0
	if hasRead && len(nodes) <= fewNodes {
		addPodsOn(ctx, client, model, nodes)
		suspects, _ = t.ruleOut(model, made, suspects)
	}
	if len(suspects) == 0 {
		return hasRead, nil
	}

	pods := make([]*v1.Pod, len(suspects))
	for i, s := range suspects {
		pods[i] = s.pod
	}
	options := lister.ClusterOptions{Fit: t.fit, Nodes: model.Nodes()}
	if len(withClaims) > 0 {
		options.Also = []fit.Kind{fit.PersistentVolumeClaims}
	}
	whole, unread, err := lister.FetchCluster(ctx, client, pods, options)
	if err != nil {
		return true, err
	}
	placeThoseBeingBound(whole, withClaims)
	mayPass := t.noteUnread(unread)
	t.forEach(suspects, func(s suspect, known *knownPod, from time.Time) {
		t.judge(whole, made, known, s.pod, from)
		if mayPass && len(known.check.fits) == 0 {
			known.check.covers = 0 // It stays a suspect.
		} else {
			delete(t.suspects, nameOf(s.pod))
		}
	})
	return true, nil
}

func (t *Tracker) modelOfNodes() *fit.Cluster {
	model := fit.New(t.fit)
	for _, known := range t.nodes {
		model.Set(nodeset.WithPodLimit(known.node))
	}
	model.MarkComplete(fit.Nodes)
	return model
}

// ruleOut settles the suspects that model blocks on all of their candidates. It returns
// the others, and the nodes that they may fit.
func (t *Tracker) ruleOut(model *fit.Cluster, made moment, suspects []suspect) (open []suspect, nodes sets.Set[string]) {
	nodes = sets.New[string]()
	t.forEach(suspects, func(s suspect, known *knownPod, from time.Time) {
		result, isOpen := model.Check(s.pod), false
		for _, c := range t.candidatesIn(made, s.pod, from) {
			if answer, _ := result.Node(c.current().node.Name); answer.State != fit.Blocked {
				isOpen = true
				nodes.Insert(answer.Name)
			}
		}
		if isOpen {
			open = append(open, s)
			return
		}
		known.search, known.check = search{}, check{moment: made, uid: s.pod.UID}
		delete(t.suspects, nameOf(s.pod))
	})
	return open, nodes
}

// forEach takes the lock for one suspect at a time, so that a long list holds nothing up. It then signals a change.
func (t *Tracker) forEach(suspects []suspect, visit func(s suspect, known *knownPod, from time.Time)) {
	for _, s := range suspects {
		t.mu.Lock()
		if known := t.pods[nameOf(s.pod)]; known != nil {
			visit(s, known, known.unansweredFrom(s.pod, s.verdict))
		}
		t.mu.Unlock()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.signal()
}

// addPodsOn reads from the API server's cache, which has an index by node. That may
// lag, but all that follows from it is that a verdict is left alone.
func addPodsOn(ctx context.Context, client kubernetes.Interface, model *fit.Cluster, nodes sets.Set[string]) {
	ctx, cancel := context.WithTimeout(ctx, nodeListTimeout)
	defer cancel()
	for node := range nodes {
		onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String(), ResourceVersion: "0"}
		list, err := client.CoreV1().Pods("").List(ctx, onNode)
		if err != nil {
			return // The list of all pods will fail too, and say why.
		}
		for i := range list.Items {
			model.Set(&list.Items[i])
		}
	}
}

// noteUnread reports whether another try might read more.
func (t *Tracker) noteUnread(unread map[fit.Kind]error) (mayPass bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.unchecked)
	for kind, err := range unread {
		if apierrors.IsForbidden(err) {
			t.unchecked.Insert(fmt.Sprintf("%s (no right to list them in all namespaces)", kind))
		} else {
			t.unchecked.Insert(fmt.Sprintf("%s (%v)", kind, err))
			mayPass = true
		}
	}
	return mayPass
}

// LogNews logs what could not be seen, unless that is what was said before.
func (t *Tracker) LogNews(ctx context.Context, said []string) {
	if unchecked := t.Unchecked(); len(unchecked) > 0 && !slices.Equal(unchecked, said) {
		klog.FromContext(ctx).Info("Not all could be checked for the pods that may fit a new node; a pod whose fit is unknown is not stale", "unchecked", unchecked)
	}
}
