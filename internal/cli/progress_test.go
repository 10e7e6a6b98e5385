package cli

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/internal/app/explainer"
	"github.com/unschedwatch/unschedwatch/internal/source"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestLongReadShowsProgressAndErasesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr strings.Builder
		in, out := io.Pipe()
		a := &app{stdin: in, stderr: &stderr, terminalWidth: 80}
		// Both reads end between two ticks, so that no tick races with what follows them.
		const readTime = 1100 * time.Millisecond
		time.AfterFunc(readTime, func() {
			_, _ = io.WriteString(out, "[]")
			_ = out.Close()
		})
		a.showProgress("Reading the input")
		_, err := (&sourceFlags{files: []string{"-"}}).open(t.Context(), a, sourceNeeds{})
		require.NoError(t, err)

		client := fake.NewClientset()
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			time.Sleep(readTime)
			return false, nil, nil
		})
		require.NoError(t, source.FromCluster(client, a.sourceOptions(sourceNeeds{kinds: explainer.Kinds()})).ReadModel(t.Context(), []*v1.Pod{pt.Pod("pod")}))
		a.note("A note.")
		a.endProgress()
		assert.Contains(t, stderr.String(), "Reading the input")
		assert.Contains(t, stderr.String(), "Reading pods: 0 so far")
		assert.True(t, strings.HasSuffix(stderr.String(), eraseLine+"A note.\n"))
	})
}
