package reset

// summary keeps the last word on each pod. Hooks are serial, so it needs no lock.
type summary struct {
	order  []podKey
	latest map[podKey]Result
}

func (s *summary) put(r Result) {
	key := keyOf(r.Pod)
	if s.latest == nil {
		s.latest = map[podKey]Result{}
	}
	_, seen := s.latest[key]
	if !seen {
		s.order = append(s.order, key)
	}
	if !seen || r.Outcome != Skipped { // A skip says less than an ending.
		s.latest[key] = r
	}
}

// inOrderOf returns the pods of a pass in its order, followed by any others.
func (s *summary) inOrderOf(pass []Result) []Result {
	keys := make([]podKey, 0, len(pass)+len(s.order))
	for _, r := range pass {
		keys = append(keys, keyOf(r.Pod))
	}
	var results []Result
	for _, key := range append(keys, s.order...) {
		if r, ok := s.latest[key]; ok {
			results = append(results, r)
			delete(s.latest, key)
		}
	}
	return results
}
