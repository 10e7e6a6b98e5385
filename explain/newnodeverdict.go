package explain

// newNodeVerdict gathers the evidence on whether a new node would help. The zero value has none.
type newNodeVerdict struct {
	// kindFits is whether a new node of some kind was found to take the pod as it is.
	kindFits bool
	// hidesCause is whether such a node would leave the cause in place for the next replica.
	hidesCause bool
	// objection is No or Unknown if something speaks against a new node, and is otherwise empty.
	objection Answer
}

// ruleOut is for a fault that no new node gets around.
func (v *newNodeVerdict) ruleOut() { v.objection = No }

// ruleOutSameKind is for a fault that a new node of the eligible nodes' kinds would share.
// A kind that was found to take the pod overrides it.
func (v *newNodeVerdict) ruleOutSameKind() {
	if !v.kindFits {
		v.ruleOut()
	}
}

func (v *newNodeVerdict) isRuledOut() bool { return v.objection == No }

// doubt keeps the answer from being Yes.
func (v *newNodeVerdict) doubt() {
	if !v.isRuledOut() {
		v.objection = Unknown
	}
}

// reopen turns a No into Unknown.
func (v *newNodeVerdict) reopen() {
	if v.isRuledOut() {
		v.objection = Unknown
	}
}

func (v *newNodeVerdict) answer() Answer {
	switch {
	case v.objection != "":
		return v.objection
	case v.kindFits:
		return Yes
	default:
		return Unknown
	}
}
