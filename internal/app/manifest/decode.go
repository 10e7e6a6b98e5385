package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
)

// versionOf returns the API version in which a kind is understood, or "" if the kind has no bearing on pods.
func versionOf(kind string) schema.GroupVersion {
	switch kind {
	case "Pod", "Node", "Namespace", "LimitRange", "PersistentVolumeClaim", "PersistentVolume":
		return schema.GroupVersion{Version: "v1"}
	case "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet":
		return schema.GroupVersion{Group: "apps", Version: "v1"}
	case "Job", "CronJob":
		return schema.GroupVersion{Group: "batch", Version: "v1"}
	case "StorageClass", "CSIDriver":
		return schema.GroupVersion{Group: "storage.k8s.io", Version: "v1"}
	case "RuntimeClass":
		return schema.GroupVersion{Group: "node.k8s.io", Version: "v1"}
	case "PriorityClass":
		return schema.GroupVersion{Group: "scheduling.k8s.io", Version: "v1"}
	case "HorizontalPodAutoscaler":
		return schema.GroupVersion{Group: "autoscaling", Version: "v2"}
	default:
		return schema.GroupVersion{}
	}
}

// Decode makes an object of a kind from its JSON. It returns none for one that applying would
// not act on, or that has no bearing on pods. A warning says what the answer may miss.
func Decode(kind string, raw []byte) (object runtime.Object, warning string, err error) {
	var head struct {
		APIVersion string `json:"apiVersion"`
		Metadata   struct {
			Name        string `json:"name"`
			Annotations struct {
				Hooks string `json:"helm.sh/hook"`
			} `json:"annotations"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(raw, &head) // Other kinds may have other types here. For ours, the decoder will say.
	name, wanted := kind+"/"+head.Metadata.Name, versionOf(kind)
	given, _ := schema.ParseGroupVersion(head.APIVersion)
	hasContainers := bytes.Contains(raw, []byte(`"containers"`)) && kind != "CustomResourceDefinition"
	switch {
	case !isAppliedBy(head.Metadata.Annotations.Hooks):
		return nil, "", nil
	case hasContainers && scheme.Scheme.IsVersionRegistered(given) && !scheme.Scheme.Recognizes(given.WithKind(kind)):
		return nil, "", fmt.Errorf("%s: %s has no such kind", name, given)
	case wanted.Empty() || (given.Group != wanted.Group && strings.Contains(given.Group, ".")): // A custom resource may have the name of one of ours.
		if hasContainers {
			warning = name + " may make pods, which are left out: its kind is not known"
		}
		return nil, warning, nil
	case head.APIVersion != "" && given != wanted && head.APIVersion != "autoscaling/v1":
		return nil, "", fmt.Errorf("%s has the apiVersion %q, where %q is wanted", name, head.APIVersion, wanted)
	}
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	object, _, err = decoder.Decode(raw, new(wanted.WithKind(kind)), nil)
	switch {
	case runtime.IsStrictDecodingError(err):
		return object, name + ": " + strings.TrimPrefix(err.Error(), "strict decoding error: "), nil
	case errors.Is(err, resource.ErrFormatWrong), errors.Is(err, resource.ErrSuffix):
		return nil, "", fmt.Errorf("%s has an amount that is not written like 500m, 2 or 4Gi", name)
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
