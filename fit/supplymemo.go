package fit

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// maxMemorized bounds the sets of claims that a [supplyMemo] has answers for.
const maxMemorized = 64

// supplyMemo remembers where claims would get their volumes, for all the models that have the same
// volumes. With local ones each node is a class of its own, and many pods ask for the same.
type supplyMemo struct {
	mu      sync.Mutex
	answers map[supplyQuestion][]atomic.Pointer[[]supply]
}

type supplyQuestion struct {
	claims    string
	partition *nodeset.Partition
}

// suppliesFor returns a function that answers for a host, and works out each class of nodes only when it is first asked about.
func (m *model) suppliesFor(claims []lateClaim, labelKeys []string) func(*host) []supply {
	question := supplyQuestion{partition: m.index.By(nodeset.Traits{Labels: labelKeys})}
	for _, c := range claims {
		spec, _ := c.Claim.Spec.Marshal() // Neither fails for these types.
		class, _ := c.Class.Marshal()
		question.claims += fmt.Sprintf("%q %q %t", spec, class, c.promised)
		for _, pv := range c.spare.reserved {
			question.claims += " " + pv.Name
		}
	}
	answers := m.supplies.answersTo(question)
	return func(h *host) []supply {
		answer := &answers[question.partition.ClassAt[h.slot]]
		if answer.Load() == nil {
			answer.Store(new(suppliesOn(claims, h.node)))
		}
		return *answer.Load()
	}
}

func (memo *supplyMemo) answersTo(question supplyQuestion) []atomic.Pointer[[]supply] {
	memo.mu.Lock()
	defer memo.mu.Unlock()
	if classes := len(question.partition.Classes); len(memo.answers[question]) < classes { // A partition can grow.
		if memo.answers == nil || len(memo.answers) == maxMemorized {
			memo.answers = map[supplyQuestion][]atomic.Pointer[[]supply]{}
		}
		memo.answers[question] = make([]atomic.Pointer[[]supply], classes)
	}
	return memo.answers[question]
}
