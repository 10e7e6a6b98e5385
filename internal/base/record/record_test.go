package record_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// These are stored in clusters. Every later release must read them whole.
const (
	v1Outstanding = `{"v":1,"uid":"uid-pod","resetAt":"2026-01-02T12:05:00Z","verdictAt":null,"since":"2026-01-02T11:00:00Z","count":1}`
	v1Restored    = `{"v":1,"uid":"uid-pod","resetAt":"2026-01-02T12:05:00Z","restoredAt":"2026-01-02T12:06:00Z","verdictAt":"2026-01-02T12:00:00Z","since":"2026-01-02T11:00:00Z","count":3}`
)

func read(text string) record.Record { return record.Of(pt.Pod("pod", pt.Annotation(text))) }

func TestVersion1(t *testing.T) {
	for _, text := range []string{v1Outstanding, v1Restored} {
		r := read(text)
		require.True(t, r.Valid())
		assert.Equal(t, text == v1Restored, r.Restored())
		assert.Equal(t, time.Hour+5*time.Minute, r.ResetAt.Sub(r.Since.Time))
		encoded, err := r.Encode()
		require.NoError(t, err)
		assert.Equal(t, text, encoded)
	}
	assert.True(t, read(strings.Replace(v1Restored, "{", `{"added":[1],`, 1)).Valid())
}

func TestRecordsThatAreIgnored(t *testing.T) {
	for _, text := range []string{
		"", "null", "[]", "{", `{"v":1}`, `{"v":"1"}`, v1Restored + "x",
		strings.Replace(v1Restored, "uid-pod", "another", 1),
		strings.Replace(v1Restored, `"v":1`, `"v":0`, 1),
		strings.Replace(v1Restored, `"count":3`, `"count":-1`, 1),
		strings.Replace(v1Restored, "2026-01-02T12:00:00Z", "noon", 1),
	} {
		assert.Zero(t, read(text), text)
	}
}

func TestLaterVersion(t *testing.T) {
	for _, text := range []string{`{"v":2}`, `{"resetAt":{"another":"shape"},"v":2}`} {
		assert.Equal(t, record.Record{Version: 2}, read(text))
		assert.True(t, read(text).FromLaterRelease())
	}
}
