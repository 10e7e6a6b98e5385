package reset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
)

// Off turns a brake off. Zero never does: it selects the default. Off is not
// -1, so that a value that went negative by mistake is an error.
const Off = math.MinInt32

// The values that zero options stand for.
const (
	DefaultOlderThan      = 5 * time.Minute
	DefaultSettle         = 10 * time.Second
	DefaultRestoreAfter   = time.Minute
	DefaultCooldown       = 5 * time.Minute
	DefaultMaxOutstanding = 500
	DefaultWriteQPS       = 50
	DefaultWorkers        = 8
)

// ErrInvalidOptions is wrapped by every error about a bad argument or option.
var ErrInvalidOptions = errors.New("invalid reset options")

// Options configures [Once] and [NewLoop]. The zero value is safe to use.
type Options struct {
	// Policy says which verdicts are stale. Nil means
	// OlderThan(DefaultOlderThan).
	Policy Policy
	// Nodes is the [NodeTracker] that a Policy of your own asks. With it, pods
	// are judged again after a new node, and resets wait for its Settle. It is
	// not needed if Policy is the tracker itself.
	Nodes *NodeTracker

	// RestoreAfter is how long a reset may stay unanswered before the verdict
	// is put back. [Off] leaves it to the scheduler.
	RestoreAfter time.Duration
	// Cooldown is the least time from the end of a pod's reset to its next. It
	// doubles with each reset of that pod, up to 12 times its value. It may be
	// [Off].
	Cooldown time.Duration
	// MaxOutstanding caps the unanswered resets among the selected pods. The
	// oldest verdict goes first. It may be [Off].
	MaxOutstanding int
	// WriteQPS paces writes in real time, with a burst of a tenth of a
	// second's worth. It may be [Off]. The client's own limit applies too, and
	// client-go's default is 5 requests a second. A stop is not paced.
	WriteQPS float32
	// Workers is the number of concurrent requests. A stop may use 32 more.
	Workers int

	// Nudge asks kube-scheduler to answer each batch of resets at once. It
	// nominates a node that does not exist for one of the pods, and clears that
	// again. This rests on a side effect: from Kubernetes 1.33 the scheduler then
	// retries the pods that lack resources. Elsewhere no nudge is made.
	Nudge bool

	// DryRun reports what would be written, and writes nothing. A Loop reports
	// each version of a pod once, and counts it against the cap for RestoreAfter.
	DryRun bool

	// OnResult, if set, hears of each write, failure and skip. OnEnd, if set,
	// hears from a [Loop] how each reset ended, whichever process made it.
	// Calls to both come one at a time and in order. The work goes on while
	// they run, but does not return before the last has.
	OnResult func(Result)
	OnEnd    func(Ending)

	// Clock gives all times and deadlines. Nil means the real clock. The pace,
	// and the pauses after a failure, are always in real time.
	Clock clock.WithTicker
}

// config is Options after checking and defaulting. In it, zero means off.
type config struct {
	Options
	client kubernetes.Interface
	// onNewNodes is set under [OnNewNodes], where we make and feed Nodes ourselves.
	onNewNodes *onNewNodes
}

func newConfig(client kubernetes.Interface, o Options) (*config, error) {
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	if o.Policy == nil && o.Nodes == nil {
		o.Policy = OlderThan(DefaultOlderThan)
	}
	if o.OnResult == nil {
		o.OnResult = func(Result) {}
	}
	if o.OnEnd == nil {
		o.OnEnd = func(Ending) {}
	}
	problems := []error{
		brake("RestoreAfter", &o.RestoreAfter, DefaultRestoreAfter),
		brake("Cooldown", &o.Cooldown, DefaultCooldown),
		brake("MaxOutstanding", &o.MaxOutstanding, DefaultMaxOutstanding),
		brake("WriteQPS", &o.WriteQPS, DefaultWriteQPS),
	}
	if o.Workers = cmp.Or(o.Workers, DefaultWorkers); o.Workers < 0 {
		problems = append(problems, fmt.Errorf("option Workers is %d, but must be positive", o.Workers))
	}

	c := &config{Options: o, client: client}
	problems = append(problems, c.checkPolicy())
	if client == nil && (!o.DryRun || c.onNewNodes != nil) {
		problems = append(problems, errors.New("a client is required"))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidOptions, err)
	}
	return c, nil
}

func (c *config) checkPolicy() error {
	switch p := c.Policy.(type) {
	case nil:
		return errors.New("option Nodes needs a Policy")
	case olderThan:
		if p < 0 {
			return fmt.Errorf("the age %v is negative", time.Duration(p))
		}
	case before:
		if p.threshold.After(c.Clock.Now()) {
			return fmt.Errorf("the threshold %s is in the future", p.threshold.Format(time.RFC3339))
		}
	case *NodeTracker:
		c.Nodes = p
	case *onNewNodes:
		tracker, err := NewNodeTracker(p.options, c.Clock)
		c.Policy, c.Nodes, c.onNewNodes = tracker, tracker, p
		return err
	}
	return nil
}

// brake turns zero into the default and Off into zero.
func brake[T time.Duration | int | float32](name string, value *T, standard T) error {
	switch {
	case *value == Off:
		*value = 0
	case *value == 0:
		*value = standard
	case *value < 0 || math.IsNaN(float64(*value)) || math.IsInf(float64(*value), 0):
		return fmt.Errorf("option %s is %v, but must be positive, zero for the default, or Off", name, *value)
	}
	return nil
}
