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

	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestLongReadShowsProgressAndErasesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr strings.Builder
		in, out := io.Pipe()
		a := &app{stdin: in, stderr: &stderr, terminalWidth: 80}
		time.AfterFunc(time.Second, func() {
			_, _ = io.WriteString(out, "[]")
			_ = out.Close()
		})
		_, err := (&sourceFlags{files: []string{"-"}}).readFiles(t.Context(), a, nil)
		require.NoError(t, err)
		assert.Contains(t, stderr.String(), "Reading the input")

		client := fake.NewClientset()
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			time.Sleep(time.Second)
			return false, nil, nil
		})
		_, err = a.model(t.Context(), &source{cluster: &cluster{Interface: client}, modelKinds: fit.Kinds()}, []*v1.Pod{pt.Pod("pod")}, map[string]error{})
		require.NoError(t, err)
		assert.Contains(t, stderr.String(), "Reading pods: 0 so far")
		assert.True(t, strings.HasSuffix(stderr.String(), eraseLine))
	})
}
