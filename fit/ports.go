package fit

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

const anyAddress = "0.0.0.0"

type hostPort struct {
	address  string
	protocol v1.Protocol
	number   int32
}

func hostPortsOf(pod *v1.Pod) []hostPort {
	var ports []hostPort
	for _, p := range needs.HostPorts(&pod.Spec) {
		ports = append(ports, hostPort{cmp.Or(p.HostIP, anyAddress), cmp.Or(p.Protocol, v1.ProtocolTCP), p.HostPort})
	}
	return ports
}

func (p hostPort) clashesWith(other hostPort) bool {
	return p.number == other.number && p.protocol == other.protocol &&
		(p.address == other.address || p.address == anyAddress || other.address == anyAddress)
}

// checkHostPorts finds a pod that holds each of the pod's host ports.
func checkHostPorts(q *query) filter {
	ports := hostPortsOf(q.pod)
	if len(ports) == 0 {
		return nil
	}
	return func(h *host, f *findings) {
		holders := q.holdersOn(h)
		for _, port := range ports {
			var holder *resident
			for _, r := range holders {
				if slices.ContainsFunc(r.holds.ports, port.clashesWith) {
					holder = firstByName(holder, r)
				}
			}
			if holder != nil {
				f.block(taken, func() Blocker {
					b := holder.blocker(HostPort, fmt.Sprintf("the host port %d/%s is taken", port.number, port.protocol))
					b.Subject.HostPort = port.number
					return b
				})
			}
		}
	}
}
