package fit

import (
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// topology divides the nodes into domains, by the value of one label.
type topology struct {
	key       string
	index     *nodeset.Index
	partition *nodeset.Partition
}

func (m *model) topologyOf(key string) topology {
	return topology{key, m.index, m.index.By(nodeset.Traits{Labels: []string{key}})}
}

// size bounds the numbers of the domains.
func (t topology) size() int { return len(t.partition.Classes) }

// domainOf returns false for a host with no node, or with a node that lacks the label.
func (t topology) domainOf(h *host) (domain int32, ok bool) {
	return t.domainAt(h.slot)
}

// domainAt is like domainOf, and does not need the host.
func (t topology) domainAt(slot int32) (domain int32, ok bool) {
	if !t.index.HasAt(slot) {
		return 0, false
	}
	domain = t.partition.ClassAt[slot]
	return domain, domain != t.partition.Unlabelled
}

func (t topology) valueOf(domain int32) string {
	return t.partition.Classes[domain].Sample.Labels[t.key]
}

func (t topology) describe(domain int32) string { return t.key + "=" + t.valueOf(domain) }

// lacksLabel is for a node that is in no domain. position is for [Subject.Term].
func (t topology) lacksLabel(code Code, rule string, position int) Blocker {
	return Blocker{
		Code:    code,
		Detail:  "the node lacks the label " + t.key + ", which is the topology key of the pod's " + rule,
		Subject: Subject{Term: position},
	}
}
