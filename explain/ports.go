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

func describeHostPort(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	port := strconv.Itoa(int(b.Subject.HostPort))
	holder, _ := facts.view.holderOf(b)
	rep.found(HostPort, port, fmt.Sprintf("the host port %s on %s is held by %s", port, t.origin.Name, facts.describeHolder(holder)))
	if holder.OwnerKind == daemonSet {
		rep.newNode.ruleOutSameKind()
	}
}

func hostPortRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	port := strconv.Itoa(int(b.Subject.HostPort))
	dropped := t.editing(dropHostPort(b.Subject.HostPort)).with(OtherAction, costRelax, "drop the hostPort "+port+", or use another")
	if t.pod.Spec.HostNetwork { // There every port of a container is a host port.
		dropped = t.waiving(b).with(OtherAction, costRelax, "listen on another port than "+port+", or leave the host's network")
	}
	return append(holderRemedies(facts, t, b), dropped)
}
