package cow

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// The tables grow past two splits, and every copy goes on changing.
func TestCopiesOfATableAreIndependentMaps(t *testing.T) {
	type version struct {
		now   *Epoch
		table Table[int, int]
		want  map[int]int
	}
	const keys = 4 * fanOut * leafSize
	random := rand.New(rand.NewPCG(1, 1))
	versions := []*version{{now: &Epoch{}, want: map[int]int{}}}
	require.True(t, versions[0].table.IsEmpty())
	for step := 1; step < 4*keys; step++ {
		v, key := versions[random.IntN(2)*random.IntN(len(versions))], random.IntN(keys)
		switch {
		case step&(step-1) == 0: // At each power of two.
			v.now = &Epoch{}
			versions = append(versions, &version{&Epoch{}, v.table, maps.Clone(v.want)})
		case step%4 == 0:
			v.table.Delete(v.now, key)
			delete(v.want, key)
		default:
			v.table.Set(v.now, key, step)
			v.want[key] = step
		}
	}
	require.NotNil(t, versions[0].table.root.children[0].children)
	for _, v := range versions {
		require.True(t, maps.Equal(v.want, maps.Collect(v.table.All())))
		for key, want := range v.want {
			if got, _ := v.table.Get(key); got != want {
				require.Equal(t, want, got, key)
			}
			v.table.Delete(v.now, key)
		}
		require.True(t, v.table.IsEmpty())
	}
}
