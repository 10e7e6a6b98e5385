// Package escape keeps text from a cluster from acting on a terminal.
package escape

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line, with control characters written as escapes.
func Line(s string) string { return escape(s, "") }

// Lines is like [Line], but keeps line breaks. Its escapes are JSON's, so JSON
// text keeps its meaning.
func Lines(s string) string { return escape(s, "\n") }

// Writer returns a writer that passes each write through [Lines], but keeps tabs.
func Writer(w io.Writer) io.Writer { return writer{w} }

type writer struct{ to io.Writer }

func (w writer) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.to, escape(string(p), "\n\t")); err != nil {
		return 0, err
	}
	return len(p), nil
}

func escape(s, keep string) string {
	// The replacement character also stands for bytes that are not UTF-8.
	unsafe := func(r rune) bool {
		if r >= ' ' && r <= '~' {
			return false
		}
		return !strings.ContainsRune(keep, r) &&
			(r == utf8.RuneError || unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
	}
	if !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		switch {
		case !unsafe(r):
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// Command returns some arguments as one line for a POSIX shell, in which none of them is expanded or split.
func Command(args []string) string {
	isSpecial := func(r rune) bool {
		return r > unicode.MaxASCII || (!unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:=,", r))
	}
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = Line(arg); arg == "" || strings.ContainsFunc(arg, isSpecial) {
			words[i] = "'" + strings.ReplaceAll(words[i], "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
