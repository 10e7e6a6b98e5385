package manifest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
)

// Read shows take each object of some files that applying them would act on, as [Decode] makes it. note is given what the user should be told.
func Read(ctx context.Context, files dump.Files, note func(string), take func(runtime.Object) error) error {
	var warnings []string
	err := files.Visit(ctx, note, func(o dump.Object) error {
		object, warning, err := Decode(o.Kind, o.JSON)
		if warning != "" {
			warnings = append(warnings, warning)
		}
		if object == nil {
			return err
		}
		return take(object)
	})
	if ctx.Err() == nil { // Otherwise the read may still be going on.
		for _, warning := range warnings {
			note("Warning: " + warning + ".")
		}
	}
	return err
}

// Decode makes an object of a kind from its JSON. It returns none for one that applying would
// not act on, and only the name of one that has no bearing on pods. A warning says what the answer may miss.
func Decode(kind string, raw []byte) (object runtime.Object, warning string, err error) {
	var head struct {
		APIVersion string `json:"apiVersion"`
		Metadata   struct {
			Name        string `json:"name"`
			Namespace   string `json:"namespace"`
			Annotations struct {
				Hooks string `json:"helm.sh/hook"`
			} `json:"annotations"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(raw, &head) // Other kinds may have other types here. For ours, the decoder will say.
	name, entry, wanted := kind+"/"+head.Metadata.Name, catalog.Named(kind), schema.GroupVersion{}
	if entry != nil && entry.Has(catalog.InManifests) {
		wanted = entry.GroupVersionKind.GroupVersion()
	}
	given, _ := schema.ParseGroupVersion(head.APIVersion)
	if !wanted.Empty() && (given.Group == resourcev1.GroupName || given.Group == policyv1.GroupName) && given != wanted { // A cluster may serve such a version too.
		return nil, fmt.Sprintf("%s is left out: only %s is read", name, wanted), nil
	}
	hasContainers := bytes.Contains(raw, []byte(`"containers"`)) && kind != "CustomResourceDefinition"
	isMisspelt := scheme.Scheme.IsVersionRegistered(given) && !scheme.Scheme.Recognizes(given.WithKind(kind))
	switch {
	case !isAppliedBy(head.Metadata.Annotations.Hooks):
		return nil, "", nil
	case isMisspelt && hasContainers:
		return nil, "", fmt.Errorf("%s: %s has no such kind", name, given)
	case isMisspelt: // Or it is of a later release of Kubernetes.
		return nil, fmt.Sprintf("%s is left out: no such kind is known in %s", name, given), nil
	case wanted.Empty() || (given.Group != wanted.Group && strings.Contains(given.Group, ".")): // A custom resource may have the name of one of ours.
		if hasContainers {
			warning = name + " may make pods, which are left out: its kind is not known"
		}
		other := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: head.Metadata.Namespace, Name: head.Metadata.Name}}
		other.SetGroupVersionKind(given.WithKind(kind))
		return other, warning, nil
	case head.APIVersion != "" && given != wanted && head.APIVersion != "autoscaling/v1":
		return nil, "", fmt.Errorf("%s has the apiVersion %q, where %q is wanted", name, head.APIVersion, wanted)
	}
	if err := dump.Unmarshal(raw, entry.New()); err != nil { // Its errors name the field, and it does not hang on an absurd amount.
		return nil, "", fmt.Errorf("%s: %w", name, err)
	}
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	object, _, err = decoder.Decode(raw, new(wanted.WithKind(kind)), nil)
	switch {
	case runtime.IsStrictDecodingError(err):
		return object, name + ": " + strings.TrimPrefix(err.Error(), "strict decoding error: "), nil
	case err != nil:
		return nil, "", fmt.Errorf("%s: %w", name, err)
	default:
		return object, "", nil
	}
}

// isAppliedBy reports whether an install or an upgrade creates an object with these Helm hooks.
// helm template also prints the hooks for tests, deletion and rollback.
func isAppliedBy(hooks string) bool {
	return hooks == "" || slices.ContainsFunc([]string{"install", "upgrade"}, func(event string) bool { return strings.Contains(hooks, event) })
}
