package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

func TestShortenCountsCharacters(t *testing.T) {
	assert.Equal(t, "ää...", report.Shorten("ääääää", 5))
	assert.Equal(t, "äääää", report.Shorten("äääää", 5))
}
