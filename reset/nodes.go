package reset

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset/internal/newnodes"
)

// NodesOptions configures [OnNewNodes] and [NewNodeTracker].
type NodesOptions struct {
	// Settle is how long nothing is reset after the node became usable, and
	// after the scheduler's latest write to any selected pod. Zero means
	// [DefaultSettle]. [Off] does not wait.
	Settle time.Duration
	// Informer, if set, is a node informer that the host program runs. A [Loop]
	// then opens no node watch. [Once] always lists nodes.
	Informer lister.Informer
	// Fit configures the model in which pods are checked. Nil means the zero value.
	Fit *fit.Options
}

// OnNewNodes makes a verdict stale when the pod [fit.Fits] a node that became usable
// at or after the verdict's time, and the scheduler has not written the verdict since.
// A working scheduler places such a pod, so under this policy it causes no resets.
//
// Running pods are not watched. They and any storage are listed only when such a node
// could hold a pod if it were empty: by a Loop after Settle, and at most once a minute
// beyond the first three times. A pod whose fit is unknown, as it is without the right to
// list those in all namespaces, is not stale. What could not be seen is logged.
//
// A usable node is Ready, uncordoned, not being deleted and has its network.
// Uncordoning, and changes to taints, labels and capacity, leave no timestamp:
// a Loop dates them when it sees them, and Once cannot.
//
// The policy learns about nodes from the Loop or the call of Once that has it as
// [Options.Policy], which needs the right to list (and for a Loop, watch) nodes.
// Until then it finds nothing stale. To wrap it in a policy of your own, or to
// use it with no Loop or no cluster, take a [NodeTracker].
func OnNewNodes(options NodesOptions) Policy { return &onNewNodes{options: options} }

// onNewNodes stands for a tracker that each Loop or pass makes and feeds for
// itself. It answers other callers from that of a running Loop, or else the latest.
type onNewNodes struct {
	options         NodesOptions
	running, latest atomic.Pointer[NodeTracker]
	warned          sync.Once
}

func (p *onNewNodes) StaleAt(pod *v1.Pod, verdict time.Time) (time.Time, bool) {
	if tracker := cmp.Or(p.running.Load(), p.latest.Load()); tracker != nil {
		return tracker.StaleAt(pod, verdict)
	}
	p.warned.Do(func() {
		klog.Background().Info("reset.OnNewNodes finds nothing stale until it is the Policy of a Loop or a pass; to wrap it, use reset.NodeTracker")
	})
	return time.Time{}, false
}

func (p *onNewNodes) load(ctx context.Context, c *config, pods []*v1.Pod) error {
	nodes, err := feed.Nodes(c.client).Read(ctx)
	if err != nil {
		return err
	}
	c.Nodes.Load(nodes, pods)
	p.latest.Store(c.Nodes)
	return nil
}

func (p *onNewNodes) follow(ctx context.Context, c *config, pods *lister.Lister) (stop func(), err error) {
	stopFollowing, err := c.Nodes.Follow(ctx, c.client, pods)
	if err != nil {
		return nil, err
	}
	p.latest.Store(c.Nodes)
	p.running.CompareAndSwap(nil, c.Nodes)
	return func() {
		p.running.CompareAndSwap(c.Nodes, nil)
		stopFollowing()
	}, nil
}

// NodeTracker is the policy of [OnNewNodes], for a caller that feeds it, with
// Follow, Fetch, LoadCluster or Load. Any number of passes and Loops may then share it,
// and they read no nodes themselves. It is safe for concurrent use.
type NodeTracker struct {
	tracker  *newnodes.Tracker
	informer lister.Informer
}

// NewNodeTracker returns a NodeTracker that knows no nodes, and so finds nothing
// stale. clk dates the changes that it sees. Nil means the real clock.
func NewNodeTracker(options NodesOptions, clk clock.PassiveClock) (*NodeTracker, error) {
	if err := brake("Settle", &options.Settle, DefaultSettle); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidOptions, err)
	}
	if clk == nil {
		clk = clock.RealClock{}
	}
	return &NodeTracker{newnodes.New(options.Settle, clk, ptr.Deref(options.Fit, fit.Options{})), options.Informer}, nil
}

// StaleAt implements [Policy]. While a pod has yet to be checked, the time is in the future.
func (t *NodeTracker) StaleAt(pod *v1.Pod, verdict time.Time) (time.Time, bool) {
	if pod == nil {
		return time.Time{}, false
	}
	return t.tracker.StaleAt(pod, verdict)
}

// Fetch reads the nodes, and what is needed to judge pods. It fails if the nodes cannot
// be listed. What else it cannot read makes no verdict stale: see [NodeTracker.Unchecked].
func (t *NodeTracker) Fetch(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod) error {
	if client == nil {
		return fmt.Errorf("%w: a client is required", ErrInvalidOptions)
	}
	nodes, err := feed.Nodes(client).Read(ctx)
	if err != nil {
		return err
	}
	t.Load(nodes, pods)
	return t.tracker.Verify(ctx, client, pods)
}

// LoadCluster tells t about a snapshot: a model, and the pods that will be judged. If a pod has
// no managedFields, it is stale only if its message counts too few nodes to include the new one.
func (t *NodeTracker) LoadCluster(cluster *fit.Cluster, pods []*v1.Pod) {
	t.tracker.LoadCluster(cluster, pods)
}

// Load tells t about all nodes, and the pods that will be judged. A pass or a Loop that has a
// client then reads the rest. Until it has, only those of pods that have a node take up room.
func (t *NodeTracker) Load(nodes []*v1.Node, pods []*v1.Pod) { t.tracker.Load(nodes, pods) }

// Unchecked names what t could not see when it last checked pods, and so may have kept it
// from finding a verdict stale. The wording may change.
func (t *NodeTracker) Unchecked() []string { return t.tracker.Unchecked() }

// verify checks pods before a pass or a Loop begins. Without a tracker or a client there is nothing to do.
func (t *NodeTracker) verify(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod) error {
	if t == nil || client == nil {
		return nil
	}
	defer t.tracker.LogNews(ctx, t.Unchecked())
	return t.tracker.Verify(ctx, client, pods)
}

// Follow keeps t current until stop is called, from pods and from a node watch or
// [NodesOptions.Informer]. It returns once the first list of nodes has arrived,
// and fails if that is denied or ctx ends first.
func (t *NodeTracker) Follow(ctx context.Context, client kubernetes.Interface, pods *lister.Lister) (stop func(), err error) {
	if pods == nil || client == nil && t.informer == nil {
		return nil, fmt.Errorf("%w: a lister, and a client or an Informer, are required", ErrInvalidOptions)
	}
	return t.tracker.Follow(ctx, client, t.informer, pods)
}

// Err returns why the node watch that Follow has opened is down, and otherwise nil.
func (t *NodeTracker) Err() error { return t.tracker.Err() }

// changed is closed when more verdicts may be stale. Without a tracker it never is.
func (t *NodeTracker) changed() <-chan struct{} {
	if t == nil {
		return nil
	}
	return t.tracker.Changed()
}
