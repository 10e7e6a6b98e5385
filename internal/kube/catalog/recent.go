package catalog

import (
	"context"
	"reflect"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
)

// recentRows has the kinds whose types are newer than k8s.io v0.34, which a host may pin. They
// are looked up by name, and have no row in a build that lacks them.
func recentRows() []*Entry {
	example, err := scheme.Scheme.New(resourcev1.SchemeGroupVersion.WithKind("DeviceTaintRule"))
	if err != nil {
		return nil
	}
	return []*Entry{{
		Kind: DeviceTaintRules, example: example.(Object), ClusterScoped: true, Uses: ForDevices | IfAllowed, IsEmptyIfNotServed: true,
		fields: []string{"Spec"}, isPrompt: always,
		Client: func(c kubernetes.Interface, _ string) Client {
			typed := reflect.ValueOf(c.ResourceV1()).MethodByName("DeviceTaintRules").Call(nil)[0]
			return clientOf(c.ResourceV1(), reflectedClient{typed})
		},
	}}
}

// reflectedClient is a typed client of client-go's, whose types cannot be named.
type reflectedClient struct{ typed reflect.Value }

func (c reflectedClient) Get(ctx context.Context, name string, options metav1.GetOptions) (Object, error) {
	return resultOf[Object](c.typed.MethodByName("Get"), reflect.ValueOf(ctx), reflect.ValueOf(name), reflect.ValueOf(options))
}

func (c reflectedClient) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return resultOf[runtime.Object](c.typed.MethodByName("List"), reflect.ValueOf(ctx), reflect.ValueOf(options))
}

func (c reflectedClient) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return resultOf[watch.Interface](c.typed.MethodByName("Watch"), reflect.ValueOf(ctx), reflect.ValueOf(options))
}

func resultOf[T any](method reflect.Value, arguments ...reflect.Value) (T, error) {
	results := method.Call(arguments)
	result, _ := reflect.TypeAssert[T](results[0])
	err, _ := reflect.TypeAssert[error](results[1])
	return result, err
}
