package explain

import (
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// withoutPort returns t without the host port that b is about, and its number.
func withoutPort(t trial, b fit.Blocker) (trial, string) {
	for _, port := range needs.HostPorts(&t.pod.Spec) {
		dropped := t.editing(func(spec *v1.PodSpec) {
			for _, other := range slices.DeleteFunc(needs.HostPorts(spec), func(other *v1.ContainerPort) bool { return other.HostPort != port.HostPort }) {
				other.HostPort = 0
			}
		})
		if dropped.clears(b) {
			return dropped, strconv.Itoa(int(port.HostPort))
		}
	}
	return t.waiving(b), ""
}

func describeHostPort(d *diagnosis, t trial, b fit.Blocker) {
	_, port := withoutPort(t, b)
	holder, _ := d.holderOf(b)
	d.found(HostPort, port, fmt.Sprintf("the host port %s on %s is held by %s", port, t.origin.Name, d.describeHolder(holder)))
	if holder.OwnerKind == daemonSet {
		d.ruleOutSameKind()
	}
}

func hostPortRemedies(d *diagnosis, t trial, b fit.Blocker) []trial {
	dropped, port := withoutPort(t, b)
	text := "drop the hostPort " + port + ", or use another"
	if t.pod.Spec.HostNetwork { // There every port of a container is a host port.
		dropped, text = t.waiving(b), "listen on another port than "+port+", or leave the host's network"
	}
	if holder, ok := d.holderOf(b); ok && d.isSameRevision(holder) {
		d.offerFewerReplicas()
	}
	return append(d.holderRemedies(t, b), dropped.with(OtherAction, costRelax, text))
}
