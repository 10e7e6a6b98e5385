package fit

import (
	"hash/maphash"
	"iter"
	"maps"
)

// An epoch is the time between two snapshots of a model. Only its address matters.
type epoch struct{ _ byte }

const shardCount = 128

// table is a map that is copied by assignment. The first write of an epoch to a
// shard copies that shard, so earlier copies of the table do not see it. The zero
// table is empty.
type table[K comparable, V any] struct{ root *shards[K, V] }

type shards[K comparable, V any] struct {
	made *epoch
	seed maphash.Seed
	each [shardCount]shard[K, V]
}

type shard[K comparable, V any] struct {
	made  *epoch
	items map[K]V
}

func (s *shards[K, V]) of(key K) *shard[K, V] {
	return &s.each[maphash.Comparable(s.seed, key)%shardCount]
}

func (t table[K, V]) get(key K) (value V, ok bool) {
	if t.root != nil {
		value, ok = t.root.of(key).items[key]
	}
	return value, ok
}

// all yields the items in no fixed order.
func (t table[K, V]) all() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for i := 0; t.root != nil && i < shardCount; i++ {
			for key, value := range t.root.each[i].items {
				if !yield(key, value) {
					return
				}
			}
		}
	}
}

func (t table[K, V]) values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, value := range t.all() {
			if !yield(value) {
				return
			}
		}
	}
}

func (t table[K, V]) isEmpty() bool {
	for range t.all() {
		return false
	}
	return true
}

func (t *table[K, V]) set(now *epoch, key K, value V) { t.writable(now, key)[key] = value }

func (t *table[K, V]) delete(now *epoch, key K) { delete(t.writable(now, key), key) }

// writable returns the map that key belongs in, which no other epoch can see.
func (t *table[K, V]) writable(now *epoch, key K) map[K]V {
	switch {
	case t.root == nil:
		t.root = &shards[K, V]{made: now, seed: maphash.MakeSeed()}
	case t.root.made != now:
		t.root = &shards[K, V]{made: now, seed: t.root.seed, each: t.root.each}
	}
	s := t.root.of(key)
	if s.made != now {
		s.made, s.items = now, maps.Clone(s.items)
	}
	if s.items == nil {
		s.items = map[K]V{}
	}
	return s.items
}
