package reset_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

func readmeExample(ctx context.Context, client kubernetes.Interface) ([]reset.Result, error) {
	pods, err := lister.New(client, lister.Options{})
	if err != nil {
		return nil, err
	}
	loop, err := reset.NewLoop(client, pods, reset.Options{Policy: reset.OlderThan(5 * time.Minute)})
	if err != nil {
		return nil, err
	}
	go func() { _ = pods.Run(ctx) }()
	return loop.RunOnce(ctx) // Or loop.Run(ctx), which goes on until ctx ends.
}

func TestFirstExampleOfTheREADMERestores(t *testing.T) {
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	source, err := os.ReadFile("readme_test.go")
	require.NoError(t, err)
	_, example, found := strings.Cut(string(readme), "```go\n")
	require.True(t, found)
	example, _, _ = strings.Cut(example, "```")
	assert.Contains(t, strings.ReplaceAll(string(source), "\n\t", "\n"), example)

	bubble(t, func(h *harness) {
		h.add(stale("pod"))
		results, err := readmeExample(h.t.Context(), h.client)
		require.NoError(t, err)
		assert.Equal(t, []string{"pod restored"}, outcomes(results))
	})
}
