// Package cow has a copy-on-write map, which lets a large model be copied in constant time.
package cow

import (
	"hash/maphash"
	"iter"
	"maps"
)

// An Epoch is the time between two copies of a [Table]. Only its address matters. Whoever
// copies a table must give both the copy and the original a new epoch before writing to them.
type Epoch struct{ _ byte }

const (
	// Each level of a table's tree goes by the next levelBits of a key's hash.
	levelBits = 5
	fanOut    = 1 << levelBits
	// A leaf that is this full is split when it gets another key, unless the hash is used up.
	leafSize = 448
	hashBits = 64
)

// Table is a map that is copied by assignment. It is a tree of small maps. The first
// write of an epoch to one of those copies it, and the path to it, so earlier copies
// of the table do not see the write. The zero table is empty.
type Table[K comparable, V any] struct {
	root *shard[K, V]
	// seed is set once the root has been split.
	seed maphash.Seed
}

// shard has items if it is a leaf, and otherwise children, of which some may be nil.
type shard[K comparable, V any] struct {
	made     *Epoch
	items    map[K]V
	children *[fanOut]*shard[K, V]
}

func (t Table[K, V]) hash(key K) uint64 {
	if t.seed == (maphash.Seed{}) {
		return 0
	}
	return maphash.Comparable(t.seed, key)
}

// Get returns the value of a key.
func (t Table[K, V]) Get(key K) (value V, ok bool) {
	s := t.root
	for hash := t.hash(key); s != nil && s.children != nil; hash >>= levelBits {
		s = s.children[hash%fanOut]
	}
	if s != nil {
		value, ok = s.items[key]
	}
	return value, ok
}

// All yields the items in no fixed order.
func (t Table[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.root.each(yield) }
}

// each reports whether yield wants more.
func (s *shard[K, V]) each(yield func(K, V) bool) bool {
	if s == nil {
		return true
	}
	for key, value := range s.items {
		if !yield(key, value) {
			return false
		}
	}
	for i := 0; s.children != nil && i < fanOut; i++ {
		if !s.children[i].each(yield) {
			return false
		}
	}
	return true
}

// Values yields the values in no fixed order.
func (t Table[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		t.root.each(func(_ K, value V) bool { return yield(value) })
	}
}

// IsEmpty reports whether the table has no key.
func (t Table[K, V]) IsEmpty() bool { return t.root.each(func(K, V) bool { return false }) }

// Set adds or replaces a key.
func (t *Table[K, V]) Set(now *Epoch, key K, value V) {
	leaf, usedBits := t.writable(now, key)
	leaf.items[key] = value
	if len(leaf.items) <= leafSize || usedBits >= hashBits {
		return
	}
	if leaf == t.root {
		t.seed = maphash.MakeSeed()
	}
	items := leaf.items
	leaf.items, leaf.children = nil, &[fanOut]*shard[K, V]{}
	for key, value := range items {
		t.Set(now, key, value)
	}
}

// Delete removes a key, if the table has it.
func (t *Table[K, V]) Delete(now *Epoch, key K) {
	leaf, _ := t.writable(now, key)
	delete(leaf.items, key)
}

// writable returns the leaf that key belongs in, which no other epoch can see.
func (t *Table[K, V]) writable(now *Epoch, key K) (leaf *shard[K, V], usedBits int) {
	place, hash := &t.root, t.hash(key)
	for {
		*place = (*place).ownedBy(now)
		if (*place).children == nil {
			return *place, usedBits
		}
		place = &(*place).children[(hash>>usedBits)%fanOut]
		usedBits += levelBits
	}
}

func (s *shard[K, V]) ownedBy(now *Epoch) *shard[K, V] {
	switch {
	case s == nil:
		return &shard[K, V]{made: now, items: map[K]V{}}
	case s.made == now:
		return s
	case s.children == nil:
		return &shard[K, V]{made: now, items: maps.Clone(s.items)}
	default:
		return &shard[K, V]{made: now, children: new(*s.children)}
	}
}
