package fit

import (
	"slices"

	"github.com/unschedwatch/unschedwatch/internal/base/cow"
)

// trait is something that many pods have in common, such as their labels. It is
// kept once for all of them, and matched once.
type trait[T any] struct {
	// key is equal for equal values.
	key   string
	value T
}

// group is the pods that share a trait.
type group[T any] struct {
	made *cow.Epoch
	*trait[T]
	members []*resident
}

// groups holds the groups that have members, by their trait's key.
type groups[T any] struct{ cow.Table[string, group[T]] }

// join adds pod to the group with t's key, and returns that group's copy of t.
func (gs *groups[T]) join(now *cow.Epoch, t *trait[T], pod *resident) *trait[T] {
	g := gs.writableGroup(now, t)
	g.members = append(g.members, pod)
	gs.Set(now, g.key, g)
	return g.trait
}

func (gs *groups[T]) leave(now *cow.Epoch, t *trait[T], pod *resident) {
	g := gs.writableGroup(now, t)
	g.members = without(g.members, pod)
	if len(g.members) == 0 {
		gs.Delete(now, g.key)
		return
	}
	gs.Set(now, g.key, g)
}

func (gs *groups[T]) writableGroup(now *cow.Epoch, t *trait[T]) group[T] {
	g, exists := gs.Get(t.key)
	switch {
	case !exists:
		return group[T]{made: now, trait: t}
	case g.made != now:
		return group[T]{made: now, trait: g.trait, members: slices.Clone(g.members)}
	default:
		return g
	}
}

// without removes item from items, in place.
func without[T comparable](items []T, item T) []T {
	if i := slices.Index(items, item); i >= 0 {
		return slices.Delete(items, i, i+1)
	}
	return items
}
