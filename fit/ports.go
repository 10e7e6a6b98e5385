package fit

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
)

const anyAddress = "0.0.0.0"

type hostPort struct {
	address  string
	protocol v1.Protocol
	number   int32
}

// hostPortsOf leaves out the init containers that end before the pod runs.
func hostPortsOf(pod *v1.Pod) []hostPort {
	var ports []hostPort
	add := func(c *v1.Container) {
		for _, p := range c.Ports {
			if p.HostPort > 0 {
				ports = append(ports, hostPort{cmp.Or(p.HostIP, anyAddress), cmp.Or(p.Protocol, v1.ProtocolTCP), p.HostPort})
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == v1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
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
					return Blocker{Code: HostPort, Detail: fmt.Sprintf("the host port %d/%s is taken", port.number, port.protocol), Object: holder.object()}
				})
			}
		}
	}
}
