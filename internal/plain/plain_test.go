package plain_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/plain"
)

func TestEscapes(t *testing.T) {
	assert.Equal(t, `größe \u001b[2J\u009b\u202e\u000d\n\u0009\ufffd`, plain.Line("größe \x1b[2J\u009b\u202e\r\n\t\x9b"))
	var log strings.Builder
	n, err := plain.Writer(&log).Write([]byte("a\t\a\n"))
	require.NoError(t, err)
	assert.Equal(t, 4, n)
	assert.Equal(t, "a\t\\u0007\n", log.String())
	assert.Equal(t, "ää...", plain.Shorten("ääääää", 5))
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	const text = "\x7f\u009b\\\u202e\n"
	encoded, err := json.Marshal(text)
	require.NoError(t, err)
	var decoded string
	require.NoError(t, json.Unmarshal([]byte(plain.Lines(string(encoded))), &decoded))
	assert.Equal(t, text, decoded)
}
