package feed

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	batchv1client "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	storagev1client "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"

	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// pageSize is large, because every page after the first makes the API server walk
// its cache of all objects. It is bounded, because older servers build a page in
// memory. It does not affect our own memory, which holds one item at a time.
const pageSize = 5000

// pageTimeout ends the wait for a server, or a proxy, that never finishes its
// answer. The API server itself gives up on a list after a minute.
const pageTimeout = 2 * time.Minute

// Message is an object of a built-in kind, all of which decode from protobuf.
type Message interface {
	runtime.Object
	Unmarshal([]byte) error
}

// Collection is a selection of objects of one kind on an API server.
type Collection struct {
	// Resource is the kind's name in a URL, and Example is an empty object of it.
	Resource string
	Example  Message
	// Group is the client of the kind's API group, such as CoreV1(). If it is not
	// client-go's own, but a fake or a wrapper, pages are read whole with its method List.
	Group interface{ RESTClient() rest.Interface }
	List  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)

	Namespace, LabelSelector, FieldSelector string

	// Decode makes an object of its protobuf form, which it must not keep. Reduce, if
	// set, does for an object that came in another form what Decode would have done.
	Decode func(item []byte) (runtime.Object, error)
	Reduce func(runtime.Object) runtime.Object
}

// Masked returns a [Collection.Decode] that makes objects like example, with the
// fields that mask leaves. It is safe for concurrent use, since a watch
// that has been stopped may still be decoding when the next request starts.
func Masked(example Message, mask *wire.Mask) func([]byte) (runtime.Object, error) {
	var (
		mu     sync.Mutex
		masked []byte
	)
	return func(item []byte) (_ runtime.Object, err error) {
		mu.Lock()
		defer mu.Unlock()
		if masked, err = mask.Append(masked[:0], item); err != nil {
			return nil, err
		}
		object := example.DeepCopyObject().(Message)
		return object, object.Unmarshal(masked)
	}
}

// Untyped adapts a typed client's List method to [Collection.List].
func Untyped[L runtime.Object](list func(context.Context, metav1.ListOptions) (L, error)) func(context.Context, metav1.ListOptions) (runtime.Object, error) {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}
}

// Each passes the objects to visit as they arrive. It calls begin before the first,
// and again if the list expires and has to start over.
func (c Collection) Each(ctx context.Context, begin func(), visit func(runtime.Object)) (resourceVersion string, err error) {
	err = retry(ctx, apierrors.IsResourceExpired, func() error {
		begin()
		// This asks for the latest version, because at version 0 the server ignores the limit.
		options := metav1.ListOptions{LabelSelector: c.LabelSelector, FieldSelector: c.FieldSelector, Limit: pageSize}
		for {
			position, err := c.readPage(ctx, options, visit)
			if err != nil {
				return err
			}
			resourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue()
			if options.Continue == "" {
				return nil
			}
		}
	})
	if err != nil {
		return "", fmt.Errorf("list %s: %w", c.Resource, err)
	}
	return resourceVersion, nil
}

func (c Collection) readPage(ctx context.Context, options metav1.ListOptions, visit func(runtime.Object)) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	if !c.canStream() {
		page, err := c.List(ctx, options)
		if err != nil {
			return nil, err
		}
		return c.visitAll(page, visit)
	}

	body, err := c.open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	reply := bufio.NewReaderSize(body, 32<<10)
	if !wire.IsProtobuf(reply) {
		return c.readJSON(reply, visit)
	}
	position, err := wire.ReadList(reply, func(item []byte) error {
		object, err := c.Decode(item)
		if err == nil {
			visit(object)
		}
		return err
	})
	return &position, err
}

func (c Collection) canStream() bool {
	switch c.Group.(type) {
	case *corev1client.CoreV1Client, *storagev1client.StorageV1Client, *appsv1client.AppsV1Client, *batchv1client.BatchV1Client:
		return true
	default:
		return false
	}
}

// open tries again if the connection breaks, as client-go does for other reads.
func (c Collection) open(ctx context.Context, options metav1.ListOptions) (body io.ReadCloser, err error) {
	isBroken := func(err error) bool { return utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) }
	err = retry(ctx, isBroken, func() error {
		body, err = c.Group.RESTClient().Get().
			NamespaceIfScoped(c.Namespace, c.Namespace != "").
			Resource(c.Resource).
			VersionedParams(&options, scheme.ParameterCodec).
			SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON).
			Stream(ctx)
		return err
	})
	return body, err
}

// retry calls try a few times while it fails for a passing reason. client-go's
// retry.OnError will not do: before v0.37 it turns a context's error into success.
func retry(ctx context.Context, isPassing func(error) bool, try func() error) error {
	const attempts = 4
	pause := 10 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := try()
		if err == nil || !isPassing(err) || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
			pause *= 5
		}
	}
}

// readJSON serves the proxies and test servers that do not speak protobuf.
func (c Collection) readJSON(reply io.Reader, visit func(runtime.Object)) (metav1.ListInterface, error) {
	text, err := io.ReadAll(reply)
	if err != nil {
		return nil, err
	}
	kinds, _, err := scheme.Scheme.ObjectKinds(c.Example)
	if err != nil {
		return nil, err
	}
	listKind := kinds[0].GroupVersion().WithKind(kinds[0].Kind + "List") // A reply may leave its kind out.
	format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeJSON)
	page, _, err := format.Serializer.Decode(text, &listKind, nil)
	if err != nil {
		return nil, err
	}
	return c.visitAll(page, visit)
}

func (c Collection) visitAll(page runtime.Object, visit func(runtime.Object)) (metav1.ListInterface, error) {
	// Each item gets memory of its own, so that keeping one does not keep the page.
	err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
		if c.Reduce != nil {
			item = c.Reduce(item)
		}
		visit(item)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return meta.ListAccessor(page)
}
