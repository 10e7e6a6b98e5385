package cli

import (
	"encoding/json"
	"io"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// document writes a command's result as JSON or YAML.
type document func(w io.Writer, f format) error

type (
	envelope interface {
		report.List | report.Explanation | report.Plan | report.Scenario | report.Check | passReport | waitReport
	}
	item interface {
		report.Pod | report.Group | passItem | waitItem
	}
)

// whole is for a result that is small.
func whole[E envelope](result E) document { return listed[E, report.Pod](result, nil) }

// listed is for a result with an empty list called "items", into which it puts items. It
// encodes them one at a time, so that the memory that it needs does not follow their number.
func listed[E envelope, I item](result E, items []I) document {
	return func(w io.Writer, f format) error {
		text, err := encode(result, f, "")
		if err != nil || len(items) == 0 {
			_, _ = io.WriteString(w, text)
			return err
		}
		const indent = "        "
		empty, opening, between, closing := "\n    \"items\": []", "\n    \"items\": [\n"+indent, ",\n"+indent, "\n    ]"
		if f == formatYAML {
			empty, opening, between, closing = "\nitems: []", "\nitems:\n", "\n", ""
		}
		before, after, _ := strings.Cut("\n"+text, empty)
		separator := (before + opening)[1:]
		for i := range items {
			if f == formatYAML {
				text, err = encode(items[i:i+1], f, "")
			} else {
				text, err = encode(items[i], f, indent)
			}
			if err != nil {
				return err
			}
			_, _ = io.WriteString(w, separator+strings.TrimSuffix(text, "\n"))
			separator = between
		}
		_, err = io.WriteString(w, closing+after)
		return err
	}
}

// encode puts prefix before each line of JSON but the first.
func encode[T any](value T, f format, prefix string) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, "    ")
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	text := escape.Lines(encoded.String())
	if f != formatYAML {
		return text, nil
	}
	converted, err := yaml.JSONToYAML([]byte(text))
	return escape.Lines(string(converted)), err
}
