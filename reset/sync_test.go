package reset_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

func TestDemandAnswersOnceWaitForSyncHasReturned(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("pod"))
		h.newLoop(lister.Options{}, reset.Options{Policy: reset.OnNewNodes(reset.NodesOptions{})})
		early, cancel := context.WithTimeout(h.t.Context(), time.Minute)
		defer cancel()
		err := h.WaitForSync(early)
		assert.ErrorIs(t, err, lister.ErrNotSynced)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		go func() { assert.NoError(t, h.Run(h.t.Context())) }()
		require.NoError(t, h.WaitForSync(h.t.Context()))
		assert.Equal(t, []string{"pod"}, h.demand())
	})
}

func TestWaitForSyncFailsWithTheStart(t *testing.T) {
	bubble(t, func(h *harness) {
		h.client.PrependReactor("list", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errForbidden })
		h.newLoop(lister.Options{}, reset.Options{Policy: reset.OnNewNodes(reset.NodesOptions{})})
		ended := make(chan error)
		go func() { ended <- h.Run(h.t.Context()) }()
		err := h.WaitForSync(h.t.Context())
		assert.ErrorIs(t, err, lister.ErrNotSynced)
		assert.ErrorIs(t, err, errForbidden)
		assert.ErrorIs(t, <-ended, errForbidden)
	})
}
