package catalog

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
)

// customPageSize bounds a page of custom resources, which is JSON and is held whole.
const customPageSize = 250

// customKind completes the row of a custom resource. versions are those that its type can decode, the best first.
func customKind[T any, P interface {
	*T
	Object
}](e *Entry, kind schema.GroupKind, versions ...string) *Entry {
	e.example, e.GroupVersionKind, e.IsCustom = P(new(T)), kind.WithVersion(versions[0]), true
	e.Client = func(c kubernetes.Interface, namespace string) Client {
		connection, _ := c.CoreV1().RESTClient().(*rest.RESTClient)
		client := customClient[T, P]{connection, schema.GroupResource{Group: kind.Group, Resource: string(e.Kind)}, versions, e.Scope(namespace)}
		return clientOf(client, client)
	}
	return e
}

// customClient reads a custom resource over the connection of a clientset.
type customClient[T any, P interface {
	*T
	Object
}] struct {
	// connection is nil for a fake clientset, which serves no custom resource.
	connection *rest.RESTClient
	resource   schema.GroupResource
	versions   []string
	namespace  string
}

func (c customClient[T, P]) RESTClient() rest.Interface { return c.connection }

// request asks discovery for the version. Unlike a list, that says "not found" even to a user who has no right to the kind.
func (c customClient[T, P]) request(ctx context.Context, options metav1.ListOptions) (*rest.Request, error) {
	notServed := apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodGet, c.resource, "", "", 0, false)
	if c.connection == nil {
		return nil, notServed
	}
	get := func() *rest.Request { return c.connection.Get().SetHeader("Accept", runtime.ContentTypeJSON) }
	var group metav1.APIGroup
	if err := decodeReply(get().AbsPath("apis", c.resource.Group).Do(ctx), &group); err != nil {
		return nil, err
	}
	for _, version := range c.versions {
		if slices.ContainsFunc(group.Versions, func(served metav1.GroupVersionForDiscovery) bool { return served.Version == version }) {
			request := get().AbsPath("apis", c.resource.Group, version).NamespaceIfScoped(c.namespace, c.namespace != "").Resource(c.resource.Resource)
			return request.VersionedParams(&options, scheme.ParameterCodec), nil
		}
	}
	return nil, notServed
}

func decodeReply[T any](reply rest.Result, into *T) error {
	if err := reply.Error(); err != nil {
		return err
	}
	body, _ := reply.Raw()
	return json.Unmarshal(body, into)
}

func (c customClient[T, P]) Get(ctx context.Context, name string, _ metav1.GetOptions) (P, error) {
	request, err := c.request(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	object := new(T)
	return object, decodeReply(request.Name(name).Do(ctx), object)
}

func (c customClient[T, P]) List(ctx context.Context, options metav1.ListOptions) (*custom.List[T], error) {
	options.Limit = customPageSize
	request, err := c.request(ctx, options)
	if err != nil {
		return nil, err
	}
	list := &custom.List[T]{}
	return list, decodeReply(request.Do(ctx), list)
}

func (c customClient[T, P]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	request, err := c.request(ctx, options)
	if err != nil {
		return nil, err
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(eventDecoder{body, json.NewDecoder(body), func() runtime.Object { return P(new(T)) }}, reporter), nil
}

// eventDecoder reads the events of a watch in JSON.
type eventDecoder struct {
	body      io.Closer
	events    *json.Decoder
	newObject func() runtime.Object
}

func (d eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event metav1.WatchEvent
	if err := d.events.Decode(&event); err != nil {
		return "", nil, err
	}
	object := d.newObject()
	if watch.EventType(event.Type) == watch.Error {
		object = &metav1.Status{}
	}
	return watch.EventType(event.Type), object, json.Unmarshal(event.Object.Raw, object)
}

func (d eventDecoder) Close() { _ = d.body.Close() }

// FromUnstructured returns a custom resource of the catalog in its own type. It returns any other object, and one that is damaged, as it is.
func FromUnstructured(object runtime.Object) runtime.Object {
	given, isUnstructured := object.(*unstructured.Unstructured)
	if !isUnstructured || given == nil {
		return object
	}
	entry := Find(given.GetAPIVersion(), given.GetKind())
	if entry == nil || !entry.IsCustom {
		return object
	}
	typed := entry.New()
	if runtime.DefaultUnstructuredConverter.FromUnstructured(given.Object, typed) != nil {
		return object
	}
	trimmed, _ := entry.Trim(typed)
	return trimmed
}
