package fit

import (
	"hash/maphash"
	"iter"
	"maps"
)

// An epoch is the time between two snapshots of a model. Only its address matters.
type epoch struct{ _ byte }

const (
	// Each level of a table's tree goes by the next levelBits of a key's hash.
	levelBits = 5
	fanOut    = 1 << levelBits
	// A leaf that is this full is split when it gets another key, unless the hash is used up.
	leafSize = 448
	hashBits = 64
)

// table is a map that is copied by assignment. It is a tree of small maps. The first
// write of an epoch to one of those copies it, and the path to it, so earlier copies
// of the table do not see the write. The zero table is empty.
type table[K comparable, V any] struct {
	root *shard[K, V]
	// seed is set once the root has been split.
	seed maphash.Seed
}

// shard has items if it is a leaf, and otherwise children, of which some may be nil.
type shard[K comparable, V any] struct {
	made     *epoch
	items    map[K]V
	children *[fanOut]*shard[K, V]
}

func (t table[K, V]) hash(key K) uint64 {
	if t.seed == (maphash.Seed{}) {
		return 0
	}
	return maphash.Comparable(t.seed, key)
}

func (t table[K, V]) get(key K) (value V, ok bool) {
	s := t.root
	for hash := t.hash(key); s != nil && s.children != nil; hash >>= levelBits {
		s = s.children[hash%fanOut]
	}
	if s != nil {
		value, ok = s.items[key]
	}
	return value, ok
}

// all yields the items in no fixed order.
func (t table[K, V]) all() iter.Seq2[K, V] {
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

func (t table[K, V]) values() iter.Seq[V] {
	return func(yield func(V) bool) {
		t.root.each(func(_ K, value V) bool { return yield(value) })
	}
}

func (t table[K, V]) isEmpty() bool { return t.root.each(func(K, V) bool { return false }) }

func (t *table[K, V]) set(now *epoch, key K, value V) {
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
		t.set(now, key, value)
	}
}

func (t *table[K, V]) delete(now *epoch, key K) {
	leaf, _ := t.writable(now, key)
	delete(leaf.items, key)
}

// writable returns the leaf that key belongs in, which no other epoch can see.
func (t *table[K, V]) writable(now *epoch, key K) (leaf *shard[K, V], usedBits int) {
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

func (s *shard[K, V]) ownedBy(now *epoch) *shard[K, V] {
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
