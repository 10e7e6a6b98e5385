package wire_test

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestMask(t *testing.T) {
	long := strings.Repeat("x", 300) // Its length takes two bytes.
	pod := pt.Pod("pod", pt.CPU("1"), pt.Label("a", "b"), pt.Pinned("node"), func(p *v1.Pod) { p.Spec.Containers[0].Name = long })
	encoded, err := pod.Marshal()
	require.NoError(t, err)
	for mask, want := range map[*wire.Mask]*v1.Pod{
		wire.Where[v1.Pod](wire.Keep[v1.Pod]("Spec.Containers.Name"), "Spec.Containers", wire.HasSeveralFields): {},
		wire.Keep[v1.Pod]("ObjectMeta.Name", "Spec.Containers.Name", "Spec.Affinity.PodAffinity", "Spec.NotYetInvented", "Name"): {
			ObjectMeta: metav1.ObjectMeta{Name: "pod"}, Spec: v1.PodSpec{Containers: []v1.Container{{Name: long}}},
		},
		wire.Drop[v1.Pod]("ObjectMeta.Labels", "Spec.Containers.Name"): pt.With(pod, func(p *v1.Pod) { p.Labels, p.Spec.Containers[0].Name = nil, "" }),
	} {
		masked, err := mask.Append(nil, encoded)
		require.NoError(t, err)
		got := &v1.Pod{}
		require.NoError(t, got.Unmarshal(masked))
		assert.Equal(t, want, got)
	}
}

func reply(t testing.TB, pods ...v1.Pod) []byte {
	list := &v1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"}, Items: pods}
	encoded, err := runtime.Encode(scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), v1.SchemeGroupVersion), list)
	require.NoError(t, err)
	return encoded
}

func read(reply []byte) (names []string, meta metav1.ListMeta, err error) {
	mask := wire.Keep[v1.Pod]("ObjectMeta.Name", "Spec.Containers.Resources")
	meta, err = wire.ReadList(bufio.NewReader(bytes.NewReader(reply)), func(item []byte) error {
		masked, err := mask.Append(nil, item)
		if err != nil {
			return err
		}
		var pod v1.Pod
		err = pod.Unmarshal(masked)
		names = append(names, pod.Name)
		return err
	})
	return names, meta, err
}

func TestListIsWholeOrAnError(t *testing.T) {
	whole := reply(t, *pt.Pod("a"), *pt.Pod("b", pt.Annotation(strings.Repeat("x", 5000))))
	assert.True(t, wire.IsProtobuf(bufio.NewReader(bytes.NewReader(whole))))
	for length := range len(whole) + 1 {
		names, meta, err := read(whole[:length])
		if err == nil || length == len(whole) {
			require.NoError(t, err)
			require.Equal(t, []string{"a", "b"}, names, "cut at %d", length)
			require.Equal(t, metav1.ListMeta{ResourceVersion: "7", Continue: "next"}, meta)
		}
	}
	names, _, err := read(reply(t))
	assert.NoError(t, err)
	assert.Empty(t, names)
}

func TestEventIsWholeOrAnError(t *testing.T) {
	pod := pt.Pod("a", pt.Annotation(strings.Repeat("x", 300)))
	object, err := runtime.Encode(scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), v1.SchemeGroupVersion), pod)
	require.NoError(t, err)
	whole, err := (&metav1.WatchEvent{Type: "MODIFIED", Object: runtime.RawExtension{Raw: object}}).Marshal()
	require.NoError(t, err)
	for length := range whole {
		_, _, err := wire.SplitEvent(whole[:length])
		require.Error(t, err, "cut at %d", length)
	}

	eventType, envelope, err := wire.SplitEvent(whole)
	require.NoError(t, err)
	assert.Equal(t, "MODIFIED", eventType)
	got, err := wire.Unwrap(envelope)
	require.NoError(t, err)
	want, err := pod.Marshal()
	require.NoError(t, err)
	assert.Equal(t, want, got)

	_, err = wire.Unwrap([]byte(`{"kind":"Pod"}`))
	require.ErrorContains(t, err, "not in protobuf")
}

func FuzzReadList(f *testing.F) {
	f.Add(reply(f, *pt.Pod("a", pt.CPU("1"))))
	f.Fuzz(func(t *testing.T, reply []byte) {
		names, _, _ := read(reply)
		require.LessOrEqual(t, len(names), len(reply)/2, "an item takes at least a tag and a length")
	})
}
