package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUnreadStderrBlocksNothingAndSaysWhatWasDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, pipe := io.Pipe()
		w := &backlogWriter{to: pipe}
		w.stopBlocking()
		_, _ = fmt.Fprintln(w, "first")
		synctest.Wait()
		half := strings.Repeat("x", maxBacklog/2)
		for _, text := range []string{half, half, half, "\n"} {
			_, _ = fmt.Fprint(w, text)
		}
		start := time.Now()
		w.flush()
		assert.Equal(t, flushTimeout, time.Since(start))

		go func() {
			w.flush()
			_, _ = fmt.Fprintln(w, "last")
			w.flush()
			_ = pipe.Close()
		}()
		text, err := io.ReadAll(reader)
		require.NoError(t, err)
		assert.Equal(t, "first\nDropped 2 messages, because stderr was not read.\nlast\n", strings.Replace(string(text), half+half, "", 1))
	})
}
