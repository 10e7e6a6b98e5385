package fit

// checkTaints finds each taint that forbids scheduling and is not tolerated.
func checkTaints(q *query) filter {
	distances := byClass[[]distance]{classAt: q.untolerated.classAt, answers: make([][]distance, len(q.untolerated.answers))}
	for class, taints := range q.untolerated.answers {
		for _, taint := range taints {
			distances.answers[class] = append(distances.answers[class], distanceOfTaint(taint))
		}
	}
	return func(h *host, f *findings) {
		for i, far := range distances.on(h) {
			f.block(far, func() Blocker {
				taint := q.untolerated.on(h)[i]
				taint.TimeAdded = nil // A pointer would keep equal blockers from comparing equal.
				return Blocker{Code: UntoleratedTaint, Detail: taint.Key, Object: taint.ToString(), Subject: Subject{Taint: taint}}
			})
		}
	}
}
