package feed

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// plainClient returns nil for a fake or a wrapper, whose own method Watch must be used.
func (c Collection) plainClient() *rest.RESTClient {
	if !c.canStream() {
		return nil
	}
	client, _ := c.Client.Group.RESTClient().(*rest.RESTClient)
	return client
}

// watchMasked opens a watch whose objects are made by c.Decode, where they come in protobuf.
// That spares the decoding of fields which nobody reads, and for a pod those are nearly all.
// The caller must pass each event through [Collection.finish].
func (c Collection) watchMasked(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector, options.FieldSelector = c.LabelSelector, c.FieldSelector
	client := c.plainClient()
	if client == nil {
		return c.Client.Watch(ctx, options)
	}
	options.Watch = true
	content := rest.ClientContentConfig{
		AcceptContentTypes: runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON,
		ContentType:        runtime.ContentTypeProtobuf,
		GroupVersion:       client.APIVersion(),
		Negotiator:         maskingNegotiator{runtime.NewClientNegotiator(scheme.Codecs.WithoutConversion(), client.APIVersion()), c.Decode},
	}
	return rest.NewRequestWithClient(client.Get().URL(), "", content, client.Client).
		Verb("GET").
		NamespaceIfScoped(c.Namespace, c.Namespace != "").
		Resource(string(c.Entry.Kind)).
		VersionedParams(&options, scheme.ParameterCodec).
		Watch(ctx)
}

// decoded marks an object that [Collection.Decode] has made.
type decoded struct{ runtime.Object }

// finish gives an event the object that c.Decode would have made, in whatever form it came.
func (c Collection) finish(event watch.Event) watch.Event {
	if marked, isDecoded := event.Object.(decoded); isDecoded {
		event.Object = marked.Object
	} else if c.Reduce != nil && isChange(event.Type) {
		event.Object = c.Reduce(event.Object)
	}
	return event
}

func isChange(eventType watch.EventType) bool {
	return eventType == watch.Added || eventType == watch.Modified || eventType == watch.Deleted
}

type maskingNegotiator struct {
	runtime.ClientNegotiator
	decode func(item []byte) (runtime.Object, error)
}

func (n maskingNegotiator) StreamDecoder(contentType string, params map[string]string) (runtime.Decoder, runtime.Serializer, runtime.Framer, error) {
	objects, events, framer, err := n.ClientNegotiator.StreamDecoder(contentType, params)
	if contentType != runtime.ContentTypeProtobuf {
		return objects, events, framer, err
	}
	splitter := &eventSplitter{Serializer: events}
	return maskingDecoder{splitter, objects, n.decode}, splitter, framer, err
}

// eventSplitter decodes the events of one watch. It does not copy an event's
// object, because client-go decodes that before it reads the next event.
type eventSplitter struct {
	runtime.Serializer
	latest watch.EventType
}

func (s *eventSplitter) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (_ runtime.Object, _ *schema.GroupVersionKind, err error) {
	event, isEvent := into.(*metav1.WatchEvent)
	if !isEvent {
		return s.Serializer.Decode(data, defaults, into)
	}
	event.Type, event.Object.Raw, err = wire.SplitEvent(data)
	s.latest = watch.EventType(event.Type)
	return event, defaults, err
}

// maskingDecoder decodes the object of the latest event.
type maskingDecoder struct {
	events *eventSplitter
	stock  runtime.Decoder
	decode func(item []byte) (runtime.Object, error)
}

func (d maskingDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if !isChange(d.events.latest) {
		return d.stock.Decode(data, defaults, into)
	}
	item, err := wire.Unwrap(data)
	if err != nil {
		return nil, nil, err
	}
	object, err := d.decode(item)
	return decoded{object}, defaults, err
}
