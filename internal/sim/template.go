package sim

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// changesTemplate reports whether applying a subject's object would replace the pods that it has.
func (f *forecaster) changesTemplate(s *subject) bool {
	switch {
	case s.stored != nil && !f.change.TemplatesAreTrimmed:
		return !isSameTemplate(s.object, s.stored)
	case len(s.running) == 0:
	case s.stored == nil:
		f.notef("%s has pods, but was not read itself, so its template is taken to have changed.", s.Key)
	case isSameTemplate(trimmed(s.object), trimmed(s.stored)):
		f.notef("A snapshot keeps no images, commands or variables, so the template of %s is taken to have changed.", s.Key)
	}
	return true
}

// trimmed returns an object as a snapshot would have it.
func trimmed(object catalog.Object) catalog.Object {
	entry, _ := catalog.Of(object)
	object, _ = entry.Trim(object)
	return object
}

// isSameTemplate compares the templates of a manifest and of its stored namesake, both with the API server's defaults.
func isSameTemplate(manifest, stored catalog.Object) bool {
	after, before := withDefaults(workload.Template(manifest)), withDefaults(workload.Template(stored))
	// An annotation that no manifest has set, such as that of "kubectl rollout restart", stays.
	lastApplied := stored.GetAnnotations()[v1.LastAppliedConfigAnnotation]
	maps.DeleteFunc(before.Annotations, func(key, _ string) bool {
		return !metav1.HasAnnotation(after.ObjectMeta, key) && !strings.Contains(lastApplied, strconv.Quote(key))
	})
	return equality.Semantic.DeepEqual(after, before)
}

// withDefaults returns a copy of a template with what the API server fills in.
func withDefaults(given *v1.PodTemplateSpec) *v1.PodTemplateSpec {
	template := given.DeepCopy()
	spec := &template.Spec
	setDefault(&spec.DNSPolicy, v1.DNSClusterFirst)
	setDefault(&spec.RestartPolicy, v1.RestartPolicyAlways)
	setDefault(&spec.SchedulerName, v1.DefaultSchedulerName)
	setDefault(&spec.SecurityContext, &v1.PodSecurityContext{})
	setDefault(&spec.TerminationGracePeriodSeconds, new(int64(v1.DefaultTerminationGracePeriodSeconds)))
	setDefault(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = ""
	for _, c := range workload.Containers(spec) {
		defaultContainer(c, spec.HostNetwork)
	}
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
	return template
}

func setDefault[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

func pullPolicyOf(image string) v1.PullPolicy {
	name, _, hasDigest := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || (tag == "" && !hasDigest) {
		return v1.PullAlways
	}
	return v1.PullIfNotPresent
}

func defaultContainer(c *v1.Container, hostNetwork bool) {
	setDefault(&c.ImagePullPolicy, pullPolicyOf(c.Image))
	setDefault(&c.TerminationMessagePath, v1.TerminationMessagePathDefault)
	setDefault(&c.TerminationMessagePolicy, v1.TerminationMessageReadFile)
	for i := range c.Ports {
		setDefault(&c.Ports[i].Protocol, v1.ProtocolTCP)
		if hostNetwork { // Before 1.28 this was filled in for a template too.
			setDefault(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
		}
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil {
			defaultFieldRef(env.ValueFrom.FieldRef)
		}
	}
	for _, probe := range []*v1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe == nil {
			continue
		}
		setDefault(&probe.TimeoutSeconds, 1)
		setDefault(&probe.PeriodSeconds, 10)
		setDefault(&probe.SuccessThreshold, 1)
		setDefault(&probe.FailureThreshold, 3)
		defaultHTTPGet(probe.HTTPGet)
		if probe.GRPC != nil {
			setDefault(&probe.GRPC.Service, new(""))
		}
	}
	if hooks := c.Lifecycle; hooks != nil {
		defaultHTTPGet(cmp.Or(hooks.PostStart, &v1.LifecycleHandler{}).HTTPGet)
		defaultHTTPGet(cmp.Or(hooks.PreStop, &v1.LifecycleHandler{}).HTTPGet)
	}
	for _, list := range []v1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
		for name, amount := range list {
			amount.RoundUp(resource.Milli)
			list[name] = amount
		}
	}
}

func defaultHTTPGet(get *v1.HTTPGetAction) {
	if get != nil {
		setDefault(&get.Path, "/")
		setDefault(&get.Scheme, v1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *v1.ObjectFieldSelector) {
	if ref != nil {
		setDefault(&ref.APIVersion, "v1")
	}
}

// defaultVolume leaves out the in-tree disks, so a template that relies on their defaults counts as changed.
func defaultVolume(v *v1.VolumeSource) {
	mode := new(v1.SecretVolumeSourceDefaultMode)
	var files []v1.DownwardAPIVolumeFile
	switch {
	case *v == v1.VolumeSource{}:
		v.EmptyDir = &v1.EmptyDirVolumeSource{}
	case v.Secret != nil:
		setDefault(&v.Secret.DefaultMode, mode)
	case v.ConfigMap != nil:
		setDefault(&v.ConfigMap.DefaultMode, mode)
	case v.DownwardAPI != nil:
		setDefault(&v.DownwardAPI.DefaultMode, mode)
		files = v.DownwardAPI.Items
	case v.Projected != nil:
		setDefault(&v.Projected.DefaultMode, mode)
		for _, source := range v.Projected.Sources {
			files = append(files, cmp.Or(source.DownwardAPI, &v1.DownwardAPIProjection{}).Items...)
			if token := source.ServiceAccountToken; token != nil {
				setDefault(&token.ExpirationSeconds, new(int64(time.Hour/time.Second)))
			}
		}
	case v.HostPath != nil:
		setDefault(&v.HostPath.Type, new(v1.HostPathUnset))
	case v.Image != nil:
		setDefault(&v.Image.PullPolicy, pullPolicyOf(v.Image.Reference))
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		setDefault(&v.Ephemeral.VolumeClaimTemplate.Spec.VolumeMode, new(v1.PersistentVolumeFilesystem))
	}
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}
