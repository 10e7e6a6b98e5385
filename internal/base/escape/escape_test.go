package escape_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

func TestEscapes(t *testing.T) {
	assert.Equal(t, `größe \u001b[2J\u009b\u202e\u000d\n\u0009\ufffd`, escape.Line("größe \x1b[2J\u009b\u202e\r\n\t\x9b"))
	var log strings.Builder
	n, err := escape.Writer(&log).Write([]byte("a\t\a\n"))
	require.NoError(t, err)
	assert.Equal(t, 4, n)
	assert.Equal(t, "a\t\\u0007\n", log.String())
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	const text = "\x7f\u009b\\\u202e\n"
	encoded, err := json.Marshal(text)
	require.NoError(t, err)
	var decoded string
	require.NoError(t, json.Unmarshal([]byte(escape.Lines(string(encoded))), &decoded))
	assert.Equal(t, text, decoded)
}

func TestAShellReadsACommandAsItsArguments(t *testing.T) {
	args := []string{"plain/a-b.c=d,e:f", "", "two words", "it's", `say "hi"`, "$HOME", "$(false)", "`false`", "a;b|c&d", `back\slash`, "*", "~", "#", "!x", "{a,b}", "''", "é"}
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", escape.Command(append([]string{"printf", `%s\n`}, args...))).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(args, "\n")+"\n", string(printed))
	assert.Equal(t, `kubectl 'a\nb' '\u001b[2J'`, escape.Command([]string{"kubectl", "a\nb", "\x1b[2J"}))
}
