package snapshot_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/source/snapshot"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

var update = flag.Bool("update", false, "rewrite the list of the fields that a snapshot keeps")

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func write(ctx context.Context, client kubernetes.Interface, to io.Writer) (snapshot.Result, error) {
	return snapshot.Write(ctx, client, to, snapshot.Options{Clock: clocktesting.NewFakePassiveClock(noon), Progress: func(catalog.Kind, int) {}})
}

// plant fills in every field below value, and gives each string a marker that names its path in JSON.
func plant(value reflect.Value, path string) {
	marker := func(path string) reflect.Value { return reflect.ValueOf("MARK(" + path + ")") }
	switch t := value.Type(); {
	case t == reflect.TypeFor[resource.Quantity](), t == reflect.TypeFor[time.Time]():
	case t == reflect.TypeFor[metav1.FieldsV1]():
		value.Set(reflect.ValueOf(*metav1.NewFieldsV1(fmt.Sprintf(`{"%s":{},"f:status":{"f:conditions":{"k:{\"type\":\"PodScheduled\"}":{"f:message":{}}}}}`, marker(path)))))
	case t == reflect.TypeFor[runtime.RawExtension]():
		value.Set(reflect.ValueOf(runtime.RawExtension{Raw: fmt.Appendf(nil, `"%s"`, marker(path))}))
	case t == reflect.TypeFor[intstr.IntOrString]():
		value.Set(reflect.ValueOf(intstr.FromString(marker(path).String())))
	case t == reflect.TypeFor[metav1.Time]():
		value.Set(reflect.ValueOf(metav1.NewTime(noon)))
	case t.Kind() == reflect.String:
		value.Set(marker(path).Convert(t))
	case t.Kind() == reflect.Pointer:
		value.Set(reflect.New(t.Elem()))
		plant(value.Elem(), path)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		value.Set(marker(path).Convert(t))
	case t.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(t, 1, 1))
		plant(value.Index(0), path)
	case t.Kind() == reflect.Map:
		element := reflect.New(t.Elem()).Elem()
		plant(element, path)
		value.Set(reflect.MakeMap(t))
		value.SetMapIndex(marker(path).Convert(t.Key()), element)
	case t.Kind() == reflect.Struct:
		for field, inner := range value.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && field.Type != reflect.TypeFor[metav1.TypeMeta]() {
				plant(inner, strings.TrimSuffix(path+"."+key, "."))
			}
		}
	}
}

// planted returns objects of every kind, with a marker in every string but those that decide whether the object is kept.
func planted() (objects []catalog.Object) {
	for _, entry := range catalog.All() {
		object := entry.New()
		plant(reflect.ValueOf(object).Elem(), entry.Name())
		switch o := object.(type) {
		case *v1.Event:
			o.Reason = catalog.FailedCreate
		case *v1.ConfigMap:
			other := o.DeepCopy()
			other.Data["status"] = "MARK(another ConfigMap)"
			o.Name, o.Data["status"] = autoscaler.StatusName, "MARK(ConfigMap.data.status)"
			objects = append(objects, other)
		case *custom.NodeClaim:
			o.Status.Conditions[0].Type = custom.Launched
		case *v1.Node:
			o.Status.Conditions[0].Status = v1.ConditionTrue
		case *v1.Pod:
			waiting := o.DeepCopy()
			waiting.Spec.NodeName, waiting.Status.Conditions[0].Type = "", v1.PodScheduled
			objects = append(objects, waiting)
		}
		objects = append(objects, object)
	}
	return objects
}

// serve answers each list with the objects of its kind, as a real client gets them.
func serve(t *testing.T, objects []catalog.Object, mediaType string) kubernetes.Interface {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		entry := catalog.Kind(filepath.Base(r.URL.Path)).Entry()
		if entry == nil { // It is the discovery of a custom resource's group.
			_, _ = io.WriteString(w, `{"versions": [{"version": "v1"}, {"version": "v1beta1"}]}`)
			return
		}
		var items []runtime.Object
		for _, object := range objects {
			if of, _ := catalog.Of(object); of == entry {
				items = append(items, object)
			}
		}
		if entry.IsCustom {
			assert.NoError(t, json.NewEncoder(w).Encode(custom.List[runtime.Object]{Items: items}))
			return
		}
		version := entry.GroupVersionKind.GroupVersion()
		list, err := scheme.Scheme.New(version.WithKind(entry.Name() + "List"))
		assert.NoError(t, err)
		assert.NoError(t, meta.SetList(list, items))
		format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
		w.Header().Set("Content-Type", mediaType)
		assert.NoError(t, scheme.Codecs.WithoutConversion().EncoderForVersion(format.Serializer, version).Encode(list, w))
	}))
	t.Cleanup(server.Close)
	client, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL, QPS: -1})
	require.NoError(t, err)
	return client
}

// The list of fields is for people to review. A new version of k8s.io/api can add to it, within a field that is kept whole.
func TestNoTextOutsideTheAllowListIsSaved(t *testing.T) {
	const listPath = "../../../testdata/snapshots/fields.txt"
	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		var saved strings.Builder
		_, err := write(t.Context(), serve(t, planted(), mediaType), &saved)
		require.NoError(t, err)
		require.True(t, json.Valid([]byte(saved.String())))
		assert.NotContains(t, saved.String(), "TUFSSyh", "a marker in bytes, which JSON has in base64")

		found := sets.New[string]()
		for _, match := range regexp.MustCompile(`MARK\((.*?)\)`).FindAllStringSubmatch(saved.String(), -1) {
			found.Insert(match[1])
		}
		for path := range found {
			kind, keys, _ := strings.Cut(path, ".")
			isAllowed := slices.ContainsFunc(catalog.Named(kind).JSONPaths(), func(allowed []string) bool {
				return strings.HasPrefix(keys+".", strings.Join(allowed, ".")+".")
			})
			assert.True(t, isAllowed, path)
			assert.NotRegexp(t, `(?i)\.(env\w*|command|args|image\w*|\w+Probe|lifecycle|annotations|managedFields|\w*secret\w*|parameters|volumeAttributes)(\.|$)`, strings.TrimSuffix(path, ".rbd.image")) // That is the name of a disk.
		}
		list := strings.Join(sets.List(found), "\n") + "\n"
		if *update {
			require.NoError(t, os.WriteFile(listPath, []byte(list), 0o600))
		}
		want, err := os.ReadFile(listPath)
		require.NoError(t, err)
		assert.Equal(t, string(want), list, "after a deliberate change, run go test ./internal/source/snapshot -update")
	}
}

func failing(kind catalog.Kind, err error) *fake.Clientset {
	client := fake.NewClientset(pt.Node("node", "1", noon), pt.Pod("pod"))
	client.PrependReactor("list", string(kind), func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, err })
	return client
}

func TestKindThatIsRefusedIsRecorded(t *testing.T) {
	things := v1.Resource("things")
	for want, refusal := range map[snapshot.Outcome]error{
		snapshot.Denied:    apierrors.NewForbidden(things, "", errors.New("no")),
		snapshot.NotServed: apierrors.NewNotFound(things, ""),
		snapshot.Failed:    apierrors.NewTimeoutError("slow", 0),
	} {
		var saved bytes.Buffer
		result, err := write(t.Context(), failing(catalog.Events, refusal), &saved)
		require.NoError(t, err)
		assert.Equal(t, 2, result.Objects)
		assert.Equal(t, want != snapshot.NotServed, result.Unread[catalog.Events] != nil)

		summary, err := snapshot.SummaryOf(saved.Bytes())
		require.NoError(t, err)
		assert.Equal(t, noon, summary.Time)
		assert.Len(t, summary.Kinds, len(catalog.All()))
		assert.Equal(t, want, summary.Kinds[catalog.Events])
		assert.Equal(t, snapshot.Whole, summary.Kinds[catalog.PodDisruptionBudgets])
	}
}

func TestFailureLeavesNoFileAndKeepsTheEarlierOne(t *testing.T) {
	expiring, pages := fake.NewClientset(), 0
	expiring.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		if pages++; pages == 2 {
			return true, nil, apierrors.NewResourceExpired("too old")
		}
		return true, &v1.PodList{ListMeta: metav1.ListMeta{Continue: map[int]string{1: "next"}[pages]}, Items: []v1.Pod{*pt.Pod("a")}}, nil
	})
	for says, client := range map[string]kubernetes.Interface{
		"connection refused": failing(catalog.Events, syscall.ECONNREFUSED),
		"forbidden":          failing(catalog.Pods, apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("no"))),
		"token":              failing(catalog.Jobs, apierrors.NewUnauthorized("the token has expired")),
		"the list expired":   expiring,
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "cluster.json.gz")
		require.NoError(t, os.WriteFile(path, []byte("earlier"), 0o600))
		err := snapshot.ToFile(path, func(to io.Writer) error {
			_, err := write(t.Context(), client, to)
			return err
		})
		assert.ErrorContains(t, err, says)
		left, _ := os.ReadDir(dir)
		assert.Len(t, left, 1, says)
		content, _ := os.ReadFile(path)
		assert.Equal(t, "earlier", string(content), says)
	}
}

func TestFullDiskIsAnError(t *testing.T) {
	in, out := io.Pipe()
	in.CloseWithError(syscall.ENOSPC)
	_, err := write(t.Context(), fake.NewClientset(), out)
	assert.ErrorIs(t, err, syscall.ENOSPC)
}

func TestFileIsPrivateAndFollowsALink(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	require.NoError(t, errors.Join(os.WriteFile(target, nil, 0o644), os.Symlink(target, link)))
	hello := func(to io.Writer) error {
		_, err := io.WriteString(to, "hello")
		return err
	}
	require.NoError(t, snapshot.ToFile(link, hello))
	info, err := os.Lstat(target)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.EqualValues(t, len("hello"), info.Size())

	assert.ErrorIs(t, snapshot.ToFile(dir, hello), snapshot.ErrBadPath)
	assert.ErrorIs(t, snapshot.ToFile(filepath.Join(dir, "absent", "file"), hello), snapshot.ErrBadPath)
}
