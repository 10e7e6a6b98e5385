package fit

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// The tables grow past two splits, and every copy goes on changing.
func TestCopiesOfATableAreIndependentMaps(t *testing.T) {
	type version struct {
		now   *epoch
		table table[int, int]
		want  map[int]int
	}
	const keys = 4 * fanOut * leafSize
	random := rand.New(rand.NewPCG(1, 1))
	versions := []*version{{now: &epoch{}, want: map[int]int{}}}
	require.True(t, versions[0].table.isEmpty())
	for step := 1; step < 4*keys; step++ {
		v, key := versions[random.IntN(2)*random.IntN(len(versions))], random.IntN(keys)
		switch {
		case step&(step-1) == 0: // At each power of two.
			v.now = &epoch{}
			versions = append(versions, &version{&epoch{}, v.table, maps.Clone(v.want)})
		case step%4 == 0:
			v.table.delete(v.now, key)
			delete(v.want, key)
		default:
			v.table.set(v.now, key, step)
			v.want[key] = step
		}
	}
	require.NotNil(t, versions[0].table.root.children[0].children)
	for _, v := range versions {
		require.True(t, maps.Equal(v.want, maps.Collect(v.table.all())))
		for key, want := range v.want {
			if got, _ := v.table.get(key); got != want {
				require.Equal(t, want, got, key)
			}
			v.table.delete(v.now, key)
		}
		require.True(t, v.table.isEmpty())
	}
}
