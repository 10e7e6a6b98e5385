package feed

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// watchMasked opens a watch whose objects are made by c.Decode, where they come in protobuf.
// That spares the decoding of fields which nobody reads, and for a pod those are nearly all.
func (c Collection) watchMasked(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector, options.FieldSelector = c.LabelSelector, c.FieldSelector
	if !c.canStream() {
		return c.watch(ctx, options)
	}
	group, isPlain := c.Group.RESTClient().(*rest.RESTClient)
	if !isPlain {
		return c.watch(ctx, options)
	}
	options.Watch = true
	content := rest.ClientContentConfig{
		AcceptContentTypes: runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON,
		ContentType:        runtime.ContentTypeProtobuf,
		GroupVersion:       group.APIVersion(),
		Negotiator:         maskingNegotiator{runtime.NewClientNegotiator(scheme.Codecs.WithoutConversion(), group.APIVersion()), c.Decode},
	}
	return rest.NewRequestWithClient(group.Get().URL(), "", content, group.Client).
		Verb("GET").
		NamespaceIfScoped(c.Namespace, c.Namespace != "").
		Resource(c.Resource).
		VersionedParams(&options, scheme.ParameterCodec).
		Watch(ctx)
}

type maskingNegotiator struct {
	runtime.ClientNegotiator
	decode func(item []byte) (runtime.Object, error)
}

func (n maskingNegotiator) StreamDecoder(contentType string, params map[string]string) (runtime.Decoder, runtime.Serializer, runtime.Framer, error) {
	objects, events, framer, err := n.ClientNegotiator.StreamDecoder(contentType, params)
	if contentType == runtime.ContentTypeProtobuf {
		objects = &maskingDecoder{stock: objects, decode: n.decode, envelopes: protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)}
	}
	return objects, events, framer, err
}

// maskingDecoder decodes the objects of one watch.
type maskingDecoder struct {
	stock, envelopes runtime.Decoder
	decode           func(item []byte) (runtime.Object, error)
}

func (d *maskingDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	var envelope runtime.Unknown
	_, kind, err := d.envelopes.Decode(data, defaults, &envelope)
	if err != nil || kind.Kind == "Status" {
		return d.stock.Decode(data, defaults, into)
	}
	object, err := d.decode(envelope.Raw)
	return object, kind, err
}
