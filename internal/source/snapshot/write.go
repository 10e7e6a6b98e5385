package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
)

// Options configure [Write].
type Options struct {
	Clock clock.PassiveClock
	// Progress is called as the read of a kind starts, and after each object with the number so far.
	Progress func(kind catalog.Kind, count int)
}

// Result says what was written.
type Result struct {
	Objects int
	// Unread has the error of each kind that the API server serves, but did not list.
	Unread map[catalog.Kind]error
}

var errRestarted = errors.New("the list expired after some of it had been written; try again")

// Write lists one kind after another, from all namespaces, and holds one object at a time.
//
// It goes on without a kind that the API server refuses to list, unless that is pods. After any
// other error, what it has written lacks its end, so that no reader takes it for a snapshot.
func Write(ctx context.Context, client kubernetes.Interface, to io.Writer, options Options) (Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &writer{out: bufio.NewWriterSize(to, 64<<10), fail: stop, progress: options.Progress}
	summary, result := Summary{Version: Version, Kinds: map[catalog.Kind]Outcome{}}, Result{Unread: map[catalog.Kind]error{}}

	w.write([]byte(`{"apiVersion":"v1","kind":"List","items":[`))
	for _, entry := range catalog.All() {
		before := w.objects
		collection := feed.Trimmed(client, entry.Kind, metav1.NamespaceAll)
		err := w.writeKind(ctx, collection)
		if err == nil && entry.SecondSelector != "" {
			collection.FieldSelector = entry.SecondSelector
			err = w.writeKind(ctx, collection)
		}
		_, isAnswer := errors.AsType[*apierrors.StatusError](err)
		switch {
		case ctx.Err() != nil:
			return result, context.Cause(ctx)
		case err == nil:
			summary.Kinds[entry.Kind] = Whole
		case !isAnswer, apierrors.IsUnauthorized(err), w.objects > before, entry.Kind == catalog.Pods:
			return result, err
		case apierrors.IsNotFound(err):
			summary.Kinds[entry.Kind] = NotServed
		case apierrors.IsForbidden(err):
			summary.Kinds[entry.Kind], result.Unread[entry.Kind] = Denied, err
		default:
			summary.Kinds[entry.Kind], result.Unread[entry.Kind] = Failed, err
		}
	}
	summary.Time, result.Objects = options.Clock.Now().UTC(), w.objects
	w.write(fmt.Appendf(nil, "\n],\n%q:", summaryKey))
	w.check(json.MarshalWrite(w.out, summary, json.Deterministic(true)))
	w.write([]byte("}\n"))
	w.check(w.out.Flush())
	return result, context.Cause(ctx)
}

// writer writes the items of a List.
type writer struct {
	out      *bufio.Writer
	fail     func(error)
	progress func(catalog.Kind, int)
	objects  int
}

// check ends the list that is under way if err is not nil.
func (w *writer) check(err error) {
	if err != nil {
		w.fail(fmt.Errorf("write the snapshot: %w", err))
	}
}

func (w *writer) write(text []byte) {
	_, err := w.out.Write(text)
	w.check(err)
}

func (w *writer) writeKind(ctx context.Context, collection feed.Collection) error {
	entry, count := collection.Entry, 0
	begin := func() {
		if count > 0 { // Objects that have since been deleted cannot be taken back.
			w.fail(fmt.Errorf("list %s: %w", entry.Kind, errRestarted))
		}
		w.progress(entry.Kind, 0)
	}
	var line bytes.Buffer
	return collection.ReadOnce(ctx, begin, func(object runtime.Object) {
		object.GetObjectKind().SetGroupVersionKind(entry.GroupVersionKind)
		line.Reset()
		if w.objects > 0 {
			line.WriteByte(',')
		}
		line.WriteByte('\n')
		w.check(json.MarshalWrite(&line, object, asKubectl))
		w.write(line.Bytes())
		w.objects++
		count++
		w.progress(entry.Kind, count)
	})
}

// asKubectl encodes as encoding/json does, but leaves out the fields that trimming has emptied.
var asKubectl = json.JoinOptions(jsonv1.DefaultOptionsV1(), json.OmitZeroStructFields(true))
