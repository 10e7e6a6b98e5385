package reset_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

// TestRandomFaultsStrandNoPod stops a loop or a pass at a random moment, when its
// faults end too. The seed fixes the choices, but not how they interleave.
func TestRandomFaultsStrandNoPod(t *testing.T) {
	const pods, maxOutstanding = 8, 3
	writes := 0
	for seed := range uint64(60) {
		bubble(t, func(h *harness) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(n int) int {
				mu.Lock()
				defer mu.Unlock()
				return random.IntN(n)
			}
			ctx, stop := context.WithTimeout(klog.NewContext(h.t.Context(), klog.Logger{}), time.Duration(pick(90_000))*time.Millisecond)
			defer stop()
			meddling := []pt.Option{noRecord, pt.Label("a", "b"), pt.Bound, func(pod *v1.Pod) { pt.Verdict(time.Now())(pod) }}
			h.withFaults(func(r request) (*v1.Pod, error) {
				if ctx.Err() != nil {
					return r.serve()
				}
				time.Sleep(time.Duration(pick(200)) * time.Millisecond)
				switch pick(12) {
				case 0:
					return loseReply(r)
				case 1:
					return nil, errUnavailable
				case 2:
					return r.hang()
				case 3:
					_, _ = r.serve()
					return r.hang()
				case 4:
					h.store(fmt.Sprint(pick(pods)), meddling[pick(len(meddling))])
				case 5:
					h.store(r.name, meddling[pick(len(meddling))])
				}
				return r.serve()
			})
			h.server.admit = func(patched *v1.Pod) {
				unknown := 0
				for i := range pods {
					if name := fmt.Sprint(i); name != patched.Name && h.state(name) == conditions.Reset {
						unknown++
					}
				}
				assert.False(t, unknown >= maxOutstanding && conditions.StateOf(patched) == conditions.Reset, "seed %d: over the cap", seed)
			}
			for i := range pods {
				h.add(stale(fmt.Sprint(i)))
			}
			h.newLoop(lister.Options{}, reset.Options{
				Policy: reset.OlderThan(time.Second), RestoreAfter: 4 * time.Second, Cooldown: time.Second, MaxOutstanding: maxOutstanding, Workers: 1 + pick(4), Nudge: true,
			})
			if seed%2 == 0 {
				if err := h.Run(ctx); err != nil { // Only a reset that hangs to the end has an unknown fate.
					assert.ErrorContains(t, err, "not done within", "seed %d", seed)
				}
			} else {
				results, _ := h.RunOnce(ctx)
				assert.Len(t, results, pods, "seed %d", seed)
				for _, r := range results {
					assert.NotContains(t, []reset.Outcome{"", reset.Reset}, r.Outcome, "seed %d", seed)
				}
			}
			for i := range pods {
				pod := h.get(fmt.Sprint(i))
				assert.NotEqual(t, conditions.Reset, conditions.StateOf(pod), "seed %d", seed)
				assert.False(t, record.IsNudged(pod), "seed %d", seed)
			}
			writes += len(h.server.writes())
		})
	}
	assert.Greater(t, writes, 500)
}
