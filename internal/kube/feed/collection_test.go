package feed_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func readFrom(t *testing.T, handler http.HandlerFunc) ([]*v1.Pod, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	client, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	return feed.Pods(client, "shop", "app=web", "", func(pod *v1.Pod) *v1.Pod { return pod }).Read(t.Context())
}

func TestServerThatSpeaksOnlyJSONAndDropsAConnection(t *testing.T) {
	var requests atomic.Int32
	pods, err := readFrom(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/api/v1/namespaces/shop/pods", r.URL.Path)
		assert.Equal(t, "app=web", r.URL.Query().Get("labelSelector"))
		switch {
		case requests.Add(1) == 1:
			panic(http.ErrAbortHandler)
		case r.URL.Query().Get("continue") == "":
			_, _ = w.Write([]byte(`{"kind":"PodList","apiVersion":"v1","metadata":{"continue":"next"},"items":[{"metadata":{"name":"a"}}]}`))
		default:
			_, _ = w.Write([]byte(`{"items":[{"metadata":{"name":"b"}}]}`))
		}
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b"}, pt.Names(pods))
}

func TestReplyThatIsNoListIsAnError(t *testing.T) {
	for _, body := range []string{"", "<html>Log in</html>", "k8s\x00\x12\x40\x0a\x00", `{"kind":"Status","apiVersion":"v1"}`} {
		_, err := readFrom(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) })
		assert.ErrorContains(t, err, "list pods", "%q", body)
	}
}

func TestListThatIsCutShortIsNoEmptyList(t *testing.T) {
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded} {
		s := newServer()
		s.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, cause })
		_, err := s.source().Read(t.Context())
		assert.ErrorIs(t, err, cause)
	}
}
