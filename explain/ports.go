package explain

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// dropHostPort returns an edit that gives up a host port, for every protocol and address.
func dropHostPort(number int32) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		for _, port := range needs.HostPorts(spec) {
			if port.HostPort == number {
				port.HostPort = 0
			}
		}
	}
}

func describeHostPort(d *diagnosis, t trial, b fit.Blocker) {
	port := strconv.Itoa(int(b.Subject.HostPort))
	holder, _ := d.holderOf(b)
	d.found(HostPort, port, fmt.Sprintf("the host port %s on %s is held by %s", port, t.origin.Name, d.describeHolder(holder)))
	if holder.OwnerKind == daemonSet {
		d.ruleOutSameKind()
	}
}

func hostPortRemedies(d *diagnosis, t trial, b fit.Blocker) []trial {
	port := strconv.Itoa(int(b.Subject.HostPort))
	dropped := t.editing(dropHostPort(b.Subject.HostPort))
	text := "drop the hostPort " + port + ", or use another"
	if t.pod.Spec.HostNetwork { // There every port of a container is a host port.
		dropped, text = t.waiving(b), "listen on another port than "+port+", or leave the host's network"
	}
	if holder, ok := d.holderOf(b); ok && d.isSameRevision(holder) {
		d.offerFewerReplicas()
	}
	return append(d.holderRemedies(t, b), dropped.with(OtherAction, costRelax, text))
}
