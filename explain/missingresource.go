package explain

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// isDevice reports whether only some nodes have a resource: an extended one, or huge pages.
func isDevice(name v1.ResourceName) bool {
	return strings.Contains(string(name), "/") || isHugePages(name)
}

func isHugePages(name v1.ResourceName) bool {
	return strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

func advertises(node *v1.Node, name v1.ResourceName) bool {
	return !new(node.Status.Allocatable[name]).IsZero()
}

// lacksResource reports whether b is for a device of which node has none at all.
func lacksResource(node *v1.Node, b fit.Blocker) bool {
	name := v1.ResourceName(b.Detail)
	return b.Code == fit.InsufficientResource && isDevice(name) && !advertises(node, name)
}

// seemsToHave reports whether a node shows signs of a device that it does not
// advertise: it lists 0 of it, or a label or a taint speaks of it.
func seemsToHave(node *v1.Node, name v1.ResourceName) bool {
	if advertises(node, name) || isHugePages(name) || len(vendorResources(node, name)) > 0 {
		return false
	}
	_, device, _ := strings.Cut(string(name), "/")
	speaksOfIt := func(text string) bool { return strings.Contains(text, device) || strings.Contains(text, "accelerator") }
	for key, value := range node.Labels {
		if (speaksOfIt(key) || speaksOfIt(value)) && value != "false" && value != "0" && value != "none" {
			return true
		}
	}
	_, listed := node.Status.Allocatable[name]
	return listed || slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return speaksOfIt(t.Key) })
}

// vendorResources returns the other resources that node has from a device's vendor. A GPU that is
// divided or shared is advertised under such names, and no longer under its own.
func vendorResources(node *v1.Node, name v1.ResourceName) []string {
	vendor, _, _ := strings.Cut(string(name), "/")
	var others []string
	for other := range node.Status.Allocatable {
		if other != name && strings.HasPrefix(string(other), vendor+"/") && advertises(node, other) {
			others = append(others, string(other))
		}
	}
	slices.Sort(others)
	return others
}

// unadvertised returns the nodes that the pod selects and that seem to have the device.
func (view *clusterView) unadvertised(pod *v1.Pod, name v1.ResourceName) []*v1.Node {
	if !isDevice(name) {
		return nil
	}
	asks := needs.Of(pod)
	return slices.DeleteFunc(slices.Clone(view.nodes), func(node *v1.Node) bool { return !seemsToHave(node, name) || !asks.Selects(node) })
}

func describeMissingResource(view *clusterView, rep *report, t trial, b fit.Blocker) {
	name := v1.ResourceName(b.Detail)
	text := fmt.Sprintf("a pod asks for %s %s, and no node advertises any", b.Needs, name)
	if other := view.largestIn(name); advertises(other, name) {
		text = fmt.Sprintf("a pod asks for %s %s; no node that it selects advertises any, though %s does", b.Needs, name, other.Name)
	}
	rep.found(InsufficientResource, b.Detail, text)
	noteUnadvertised(view, rep, t, name)
}

// noteUnadvertised points to the device plugin of the nodes that seem to have a device.
func noteUnadvertised(view *clusterView, rep *report, t trial, name v1.ResourceName) {
	if nodes := view.unadvertised(t.pod, name); len(nodes) > 0 {
		rep.note(fmt.Sprintf("%s seems to have the device but advertises none, which points to its device plugin", oneAndOthers(nodes[0].Name, len(nodes))))
		if plugin, untolerated, found := view.pluginKeptOff(nodes[0], name); found {
			rep.note(fmt.Sprintf("DaemonSet/%s in %s does not tolerate the taint %s of %s, and so does not run there", plugin.Name, plugin.Namespace, untolerated[0].ToString(), nodes[0].Name))
		}
	}
}

// pluginKeptOff returns a DaemonSet that by its name is the plugin for a device, and the lasting taints that keep it off a node which it selects.
func (view *clusterView) pluginKeptOff(node *v1.Node, name v1.ResourceName) (_ *appsv1.DaemonSet, untolerated []v1.Taint, found bool) {
	domain, device, _ := strings.Cut(string(name), "/")
	vendor, _, _ := strings.Cut(domain, ".")
	for _, set := range store.Sorted[*appsv1.DaemonSet](view.related.objects()) {
		isPlugin := strings.Contains(set.Name, "plugin") && (strings.Contains(set.Name, vendor) || strings.Contains(set.Name, device))
		if !isPlugin || !workload.HasTemplate(set) {
			continue
		}
		asks := needs.Of(sim.SampleOf(set))
		isPassing := func(taint v1.Taint) bool { return taints.IsPassing(taint) || view.isStartupTaint(node, taint) }
		if untolerated = slices.DeleteFunc(asks.Untolerated(node), isPassing); asks.Selects(node) && len(untolerated) > 0 {
			return set, untolerated, true
		}
	}
	return nil, nil, false
}

// withDevicePluginRepaired moves t to a node that seems to have the device that b is about.
func withDevicePluginRepaired(facts *podFacts, t trial, b fit.Blocker) (trial, bool) {
	name := v1.ResourceName(b.Detail)
	nodes := facts.view.unadvertised(t.pod, name)
	if len(nodes) == 0 {
		return t, false
	}
	t = t.on(nodes[0])
	for _, other := range t.runFilters().Blockers {
		if lacksResource(nodes[0], other) && other.Detail == b.Detail {
			t = t.waiving(other)
		}
	}
	if toleration, isKeptOff := facts.view.letPluginOn(nodes[0], name, string(name)); isKeptOff {
		return t.taking(toleration), true
	}
	return t.with(FixDevice, costUnblock, fmt.Sprintf("repair the device plugin or driver on %s, so that it advertises %s", nodes[0].Name, name)), true
}

// letPluginOn returns the step that has a device's plugin tolerate a node, or false if no taint keeps it off. what is what the node then advertises.
func (view *clusterView) letPluginOn(node *v1.Node, name v1.ResourceName, what string) (step, bool) {
	plugin, untolerated, found := view.pluginKeptOff(node, name)
	if !found {
		return step{}, false
	}
	var tolerations []v1.Toleration
	var texts []string
	for _, taint := range untolerated {
		tolerations = append(tolerations, tolerationOf(taint))
		texts = append(texts, describeToleration(tolerationOf(taint)))
	}
	text := fmt.Sprintf("add the toleration %s to DaemonSet/%s in %s, so that %s advertises %s", listOf(texts), plugin.Name, plugin.Namespace, node.Name, what)
	return newStep(FixDevice, costUnblock, text).editing(func(e *edits) {
		spec := &edited(e, plugin).Spec.Template.Spec
		spec.Tolerations = append(spec.Tolerations, tolerations...)
	}), true
}

func missingResourceRemedies(view *clusterView, t trial, b fit.Blocker) []trial {
	name := v1.ResourceName(b.Detail)
	switch isElsewhere := advertises(view.largestIn(name), name); {
	case isElsewhere && !isHugePages(name) && len(pinsOf(t.pod)) == 0:
		return nil // The nodes that have it are candidates of their own.
	case strings.HasPrefix(b.Detail, "vpc.amazonaws.com/") && !t.isOnNewNode(): // These are addresses, and have no device plugin.
		return []trial{t.waiving(b).with(FixNode, costRepair, "enable "+b.Detail+" in the VPC CNI's settings, and see that the nodes' instance type supports it")}
	case len(vendorResources(t.origin, name)) > 0 && !t.isOnNewNode():
		others := vendorResources(t.origin, name)
		renamed := t.editing(renameResource(name, v1.ResourceName(others[0])))
		return []trial{renamed.with(ChangeRequest, costShrink, fmt.Sprintf("ask for %s in place of %s, if that will do: %s has %s", others[0], name, t.node, listOf(others)))}
	case t.isOnNewNode():
		return []trial{t.onOtherKind(b, "add a kind of node that has "+b.Detail)}
	case isHugePages(name):
		return []trial{t.waiving(b).with(FixNode, costRepair, fmt.Sprintf("reserve %s of %s on %s, and restart its kubelet", b.Needs, name, t.node))}
	default:
		return []trial{t.waiving(b).with(FixDevice, costElsewhere+costRepair, "install the device plugin for "+b.Detail+", if the nodes have that hardware")}
	}
}
