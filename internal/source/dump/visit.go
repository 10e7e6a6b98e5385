package dump

import "slices"

// Object is one object of an input. Its JSON must not be kept.
type Object struct {
	Kind, Namespace, Name string
	JSON                  []byte
}

// NewVisitor returns a Reader that keeps nothing, and only shows visit each object.
func NewVisitor(visit func(Object) error) *Reader {
	s := New()
	s.visit, s.visitsOnly = visit, true
	return s
}

// Visit makes later reads show visit each object too.
func (s *Reader) Visit(visit func(Object) error) { s.visit = visit }

// HasManifests reports whether the inputs have a workload that does not come from a cluster.
func (s *Reader) HasManifests() bool { return s.unapplied > 0 }

// HasOnlyManifests reports whether they also have nothing that tells of a cluster's state.
func (s *Reader) HasOnlyManifests() bool {
	return s.HasManifests() && !s.sawPods && len(s.nodes) == 0 && !s.related.kinds.Has("Event")
}

func (s *Reader) show(raw []byte, h header, kind string, deleted bool) error {
	isWorkload := slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"}, kind)
	if isWorkload && h.isManifest() {
		s.unapplied++
	}
	switch {
	case kind == "" && s.visitsOnly:
		return errNoKind
	case s.visit == nil || deleted:
		return nil
	default:
		return s.visit(Object{kind, h.Metadata.Namespace, h.Metadata.Name, raw})
	}
}
