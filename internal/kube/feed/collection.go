package feed

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// pageSize is large, because every page after the first makes the API server walk
// its cache of all objects. It is bounded, because older servers build a page in
// memory. It does not affect our own memory, which holds one item at a time.
const pageSize = 5000

// pageTimeout ends the wait for a server, or a proxy, that never finishes its
// answer. The API server itself gives up on a list after a minute.
const pageTimeout = 2 * time.Minute

// Collection is a selection of objects of one kind on an API server.
type Collection struct {
	Entry *catalog.Entry
	// Client is for Namespace. If it is not client-go's own, but a fake or a wrapper,
	// pages are read whole with its method List.
	Client catalog.Client
	// clientIn returns the client for another namespace.
	clientIn func(namespace string) catalog.Client

	Namespace, LabelSelector, FieldSelector string

	// Decode makes an object of its protobuf form, which it must not keep. Reduce, if
	// set, does for an object that came in another form what Decode would have done.
	Decode func(item []byte) (runtime.Object, error)
	Reduce func(runtime.Object) runtime.Object
	// keep, if set, may finish an object in place, and says whether to pass it on.
	keep func(catalog.Object) bool
}

// masked returns a [Collection.Decode] that makes objects of a kind, with the
// fields that mask leaves. It is safe for concurrent use, since a watch
// that has been stopped may still be decoding when the next request starts.
func masked(entry *catalog.Entry, mask *wire.Mask) func([]byte) (runtime.Object, error) {
	var (
		mu     sync.Mutex
		buffer []byte
	)
	return func(item []byte) (_ runtime.Object, err error) {
		mu.Lock()
		defer mu.Unlock()
		if buffer, err = mask.Append(buffer[:0], item); err != nil {
			return nil, err
		}
		object := entry.New()
		return object, object.(catalog.Message).Unmarshal(buffer)
	}
}

func (c Collection) keeps(object runtime.Object) bool {
	return c.keep == nil || c.keep(object.(catalog.Object))
}

// Each passes the objects to visit as they arrive. It calls begin before the first,
// and again if the list expires and has to start over.
func (c Collection) Each(ctx context.Context, begin func(), visit func(runtime.Object)) (resourceVersion string, err error) {
	err = retry(ctx, apierrors.IsResourceExpired, func() error {
		begin()
		// This asks for the latest version, because at version 0 the server ignores the limit.
		options := metav1.ListOptions{LabelSelector: c.LabelSelector, FieldSelector: c.FieldSelector, Limit: pageSize}
		for {
			position, err := c.readPage(ctx, options, func(object runtime.Object) {
				if c.keeps(object) {
					visit(object)
				}
			})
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
		return "", fmt.Errorf("list %s: %w", c.Entry.Kind, err)
	}
	return resourceVersion, nil
}

// ReadOnce is like [Collection.Each] for a reader that will not watch. If it may not list
// a kind of which one object is read, it gets that from its usual place, as a narrower role allows.
func (c Collection) ReadOnce(ctx context.Context, begin func(), visit func(runtime.Object)) error {
	_, err := c.Each(ctx, begin, visit)
	usual := c.Entry.UsualPlace
	if err == nil || usual.Name == "" {
		return err
	}
	object, getErr := c.clientIn(usual.Namespace).Get(ctx, usual.Name)
	if getErr != nil {
		return err
	}
	if trimmed, keep := c.Entry.Trim(object); keep {
		visit(trimmed)
	}
	return nil
}

func (c Collection) readPage(ctx context.Context, options metav1.ListOptions, visit func(runtime.Object)) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	if !c.canStream() {
		page, err := c.Client.List(ctx, options)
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

// canStream reports whether the client is one of client-go's own, which has a connection to read from.
func (c Collection) canStream() bool {
	t := reflect.TypeOf(c.Client.Group)
	return t.Kind() == reflect.Pointer && strings.HasPrefix(t.Elem().PkgPath(), "k8s.io/client-go/kubernetes/typed/") && !strings.HasSuffix(t.Elem().PkgPath(), "/fake")
}

// open tries again if the connection breaks, as client-go does for other reads.
func (c Collection) open(ctx context.Context, options metav1.ListOptions) (body io.ReadCloser, err error) {
	isBroken := func(err error) bool { return utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) }
	err = retry(ctx, isBroken, func() error {
		body, err = c.Client.Group.RESTClient().Get().
			NamespaceIfScoped(c.Namespace, c.Namespace != "").
			Resource(string(c.Entry.Kind)).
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
	listKind := c.Entry.GroupVersionKind.GroupVersion().WithKind(c.Entry.Name() + "List") // A reply may leave its kind out.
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
