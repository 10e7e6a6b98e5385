// Package catalog lists the kinds of object that this module reads. A kind is one
// row in kinds.go. Lists, watches, dumps, manifests and snapshots all work from
// those rows, and the chart's rights are tested against them.
package catalog

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"

	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// Kind is a kind's name in RBAC and in URLs, such as "pods".
type Kind string

// Object is an object of one of the kinds.
type Object interface {
	runtime.Object
	metav1.Object
}

// Message is an [Object] of a kind that is built into Kubernetes. Only those have a form in protobuf.
type Message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Use is a set of the purposes for which a kind is read. A snapshot has every kind, whatever its uses.
type Use int

// ForModel is the uses of all kinds that may decide where a pod fits.
const ForModel = ForFit | ForDevices | ForCapacity

// The uses.
const (
	// ForFit kinds decide where a pod fits. "monitor --fit" watches them.
	ForFit Use = 1 << iota
	// ForExplain kinds help to say why a pod waits. "monitor --fit" watches them too.
	ForExplain
	// ForFixes kinds make a cause or a fix more exact. They are read if the role allows, and nobody is warned if
	// it does not, since the role of an earlier release lacks them.
	ForFixes
	// ForDevices kinds decide where a pod fits if it asks for DRA devices, and ForCapacity kinds if its volume's driver
	// reports its capacity. "monitor --fit" watches them too.
	ForDevices
	ForCapacity
	// IfAllowed marks those of the last two that the role of an earlier release lacks. Nobody is warned if they are denied.
	IfAllowed
	// ForChecks kinds are read only for the standing scenarios. "monitor --check" watches them too.
	ForChecks
	// ForAdmission kinds decide what the API server makes of the pods of a manifest.
	ForAdmission
	// InManifests kinds bear on a plan when a manifest has them.
	InManifests
)

// Urgency says how soon a change calls for new answers. A greater one is sooner.
type Urgency int

// The urgencies.
const (
	// Irrelevant changes alter no answer.
	Irrelevant Urgency = iota
	// Routine changes go on all the time in a healthy cluster, and seldom alter more than a figure.
	// They cannot make a workload stuck by themselves.
	Routine
	// Prompt changes are those that someone who watches an incident is waiting to see.
	Prompt
)

// Entry is the row of one kind. It must not be modified.
type Entry struct {
	Kind Kind
	// GroupVersionKind is worked out from example, unless the kind is a custom resource.
	GroupVersionKind schema.GroupVersionKind
	// IsCustom is set for a custom resource, which most clusters do not serve. Its type is in the package custom.
	IsCustom bool
	// ShortName is kubectl's, where a command or a support bundle uses it.
	ShortName     string
	ClusterScoped bool
	Uses          Use
	// LacksBookmarks is set for a kind that the API server keeps in no watch cache.
	LacksBookmarks bool
	// FieldSelector, if set, has the API server leave out objects that are never read.
	FieldSelector string
	// SecondSelector, if set, picks further objects, which take a list of their own. It has none in common with FieldSelector.
	SecondSelector string
	// IsEmptyIfNotServed is set for a kind that only an API server which serves it can heed.
	IsEmptyIfNotServed bool
	// UsualPlace is set for a kind of which only one object is read.
	UsualPlace types.NamespacedName
	// Client returns the kind's client for a namespace, where "" stands for all.
	Client func(c kubernetes.Interface, namespace string) Client
	// Informer is set for the kinds that a host's informers can supply.
	Informer func(InformerFactory) cache.SharedIndexInformer

	example Object
	// fields has what is read besides identityFields, as [wire.Keep] takes it.
	// It is an allow-list: nothing else reaches a snapshot.
	fields []string
	// mask, if set, leaves less of the fields than a plain mask would.
	mask func() *wire.Mask
	// reduce, if set, removes in place what a list of fields cannot express. It
	// returns false for an object that is not worth keeping.
	reduce func(Object) (keep bool)
	// isPrompt, if set, reports whether a change to an object is [Prompt]. Otherwise it is [Routine].
	isPrompt func(Object) bool
}

// index is built once, and never changes.
type index struct {
	entries []*Entry
	byKind  map[Kind]*Entry
	byName  map[string]*Entry
	byType  map[reflect.Type]*Entry
}

var theIndex = sync.OnceValue(func() *index {
	x := &index{entries: slices.Concat(rows(), recentRows(), customRows()), byKind: map[Kind]*Entry{}, byName: map[string]*Entry{}, byType: map[reflect.Type]*Entry{}}
	for _, e := range x.entries {
		masked := reflect.TypeFor[metav1.PartialObjectMetadata]() // The rest of a custom resource is trimmed by its type.
		if !e.IsCustom {
			registered, _, err := scheme.Scheme.ObjectKinds(e.example)
			if err != nil {
				panic(err) // A row names a type that client-go lacks.
			}
			e.GroupVersionKind, masked = registered[0], reflect.TypeOf(e.example)
		}
		if e.mask == nil {
			e.mask = func() *wire.Mask { return wire.KeepOf(masked, e.Fields()...) }
		}
		e.mask = sync.OnceValue(e.mask)
		x.byKind[e.Kind], x.byName[e.Name()], x.byType[reflect.TypeOf(e.example)] = e, e, e
	}
	return x
})

// All returns every entry, in the order in which the kinds are best read.
func All() []*Entry { return slices.Clone(theIndex().entries) }

// Used returns the entries that have any of some uses, in the order of [All].
func Used(uses Use) []*Entry {
	return slices.DeleteFunc(All(), func(e *Entry) bool { return !e.Has(uses) })
}

// Entry returns the kind's row, or nil if it has none.
func (k Kind) Entry() *Entry { return theIndex().byKind[k] }

// Named returns the entry with a name such as "Pod", or nil.
func Named(name string) *Entry { return theIndex().byName[name] }

// Find is like [Named], but returns nil for a custom resource that has the name of a built-in
// kind. The API version may be empty, or another one of the kind's group.
func Find(apiVersion, name string) *Entry {
	e := Named(name)
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	if e == nil || (hasGroup && group != e.GroupVersionKind.Group) {
		return nil
	}
	return e
}

// For returns the entry of the type T, or nil.
func For[T Object]() *Entry { return theIndex().byType[reflect.TypeFor[T]()] }

// Of returns the entry of an object, and the object as an [Object]. Both are nil if
// the object is nil, or the catalog lacks its kind.
func Of(object runtime.Object) (*Entry, Object) {
	e := theIndex().byType[reflect.TypeOf(object)]
	if e == nil || reflect.ValueOf(object).IsNil() {
		return nil, nil
	}
	return e, object.(Object)
}

// Name returns the kind's name in a manifest, such as "Pod".
func (e *Entry) Name() string { return e.GroupVersionKind.Kind }

// Has reports whether the kind has any of some uses.
func (e *Entry) Has(uses Use) bool { return e.Uses&uses != 0 }

// New returns an empty object of the kind.
func (e *Entry) New() Object {
	return reflect.New(reflect.TypeOf(e.example).Elem()).Interface().(Object)
}

// Scope returns namespace, or "" if the kind's objects have none.
func (e *Entry) Scope(namespace string) string {
	if e.ClusterScoped {
		return ""
	}
	return namespace
}

// NameOf returns what tells an object from the others of its kind.
func (e *Entry) NameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: e.Scope(object.GetNamespace()), Name: object.GetName()}
}

// UrgencyOf says how soon a change to an object calls for new answers.
func (e *Entry) UrgencyOf(object Object) Urgency {
	if e.isPrompt != nil && e.isPrompt(object) {
		return Prompt
	}
	return Routine
}
