package explain

// RootCause is what keeps a pod from the nodes that suit it best.
type RootCause struct {
	Code Code `json:"code"`
	// Detail names the subject, if there is one: a resource, a taint's key, a label, a claim.
	Detail string `json:"detail"`
	// Text says it for people. Its wording may change.
	Text string `json:"text"`
	// Also has the further causes, if there are several. They have none of their own.
	Also []RootCause `json:"also,omitempty"`
}

// String returns each code with its detail, as in "UntoleratedTaint(spot), InsufficientResource(cpu)".
func (r RootCause) String() string {
	text := Cause{Code: r.Code, Detail: r.Detail}.String()
	for _, other := range r.Also {
		text += ", " + other.String()
	}
	return text
}
