package reset_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

func TestDemandLeavesOutOnlyWhatIsBeingRefreshed(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("fits", pt.CPU("1")), stale("large", pt.CPU("9")), stale("nominated", pt.Nominated), pt.Pod("gated", pt.Gated))
		h.newLoop(lister.Options{}, reset.Options{Policy: reset.OnNewNodes(reset.NodesOptions{})})
		_, err := h.Demand()
		require.ErrorIs(t, err, lister.ErrNotSynced)
		h.runLoop()
		assert.Equal(t, []string{"fits", "large"}, h.demand())

		h.add(pt.Node("new", "4", time.Now()))
		assert.Equal(t, []string{"large"}, h.demand())
		h.after(time.Second)
		h.change("fits", pt.Message("still no room"))
		assert.Equal(t, []string{"fits", "large"}, h.demand())
		assert.Zero(t, h.patches())
	})
}

func TestNoPodStarves(t *testing.T) {
	for name, c := range map[string]struct {
		options   reset.Options
		failAfter int
	}{
		"writes work":     {reset.Options{}, 1e6},
		"resets fail":     {reset.Options{}, 0},
		"restores fail":   {reset.Options{}, 2},
		"the cap is full": {reset.Options{MaxOutstanding: 1, RestoreAfter: reset.Off}, 1e6},
		"no cooldown":     {reset.Options{Cooldown: reset.Off}, 1e6},
	} {
		bubble(t, func(h *harness) {
			writes := 0
			h.failWrites(func(string) error {
				if writes++; writes > c.failAfter {
					return errForbidden
				}
				return nil
			})
			h.add(stale("a"), stale("b"))
			c.options.Policy = reset.OnNewNodes(reset.NodesOptions{})
			h.run(c.options)

			// One letter a second for the pod b, while nodes arrive without end.
			timeline := ""
			for i := range 1200 {
				if i%7 == 0 {
					h.add(pt.Node(fmt.Sprint(i), "4", time.Now()))
				}
				if offered := h.demand(); len(offered) > 0 && offered[len(offered)-1] == "b" {
					timeline += "o"
				} else {
					timeline += "W"
				}
				h.after(time.Second)
			}
			assert.Regexp(t, `^(W{1,70}o{300,}){2,}(W{1,70}o*)?$`, timeline, name)
		})
	}
}

func TestDemandIsUnknownWhileTheLoopStops(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("reset"), pt.Pod("fresh", pt.Verdict(time.Now())))
		stop := h.run(reset.Options{})
		h.failWrites(func(string) error { return errUnavailable })
		go func() { _ = stop() }()
		h.after(time.Second)
		_, err := h.Demand()
		assert.ErrorIs(t, err, lister.ErrNotSynced, "a part of the demand would pass for all of it")
		h.after(time.Minute)
	})
}
