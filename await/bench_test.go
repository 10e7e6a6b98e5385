package await_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/await"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// BenchmarkChange is the time from one pod's change to OnChange, among 10,000 pods.
func BenchmarkChange(b *testing.B) {
	pods := make([]runtime.Object, 10_000)
	for i := range pods {
		pods[i] = pt.Pod(fmt.Sprint("pod-", i), pt.Verdict(bubbleStart))
	}
	client, events, told := fake.NewClientset(pods...), watch.NewRaceFreeFake(), make(chan struct{}, 1)
	client.PrependWatchReactor("pods", clienttesting.DefaultWatchReactor(events, nil))
	go func() {
		_, _ = await.Pods(b.Context(), client, await.Options{Selector: labels.Everything(), OnChange: func([]await.Status) { told <- struct{}{} }})
	}()
	<-told
	versions := []*v1.Pod{pt.Pod("pod-7", pt.Bound), pt.Pod("pod-7")}
	for i := 0; b.Loop(); i++ {
		events.Modify(versions[i%2])
		<-told
	}
}
