package dump_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const (
	verdict = `"status":{"phase":"Pending","conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"\\\"]} größe"}]}`
	bareA   = `"metadata":{"name":"a","creationTimestamp":"2026-01-02T12:00:00Z"},"spec":{"containers":[],"later":1},` + verdict
	podA    = `{"apiVersion":"v1","kind":"Pod",` + bareA + `}`
	podB    = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"b"},` + verdict + `}`
	boundB  = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"b"},"spec":{"nodeName":"n"}}`
	// system shows that a dump is of more than one namespace.
	system  = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"dns","namespace":"kube-system"},"spec":{"nodeName":"other"}}`
	node    = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n"},"status":{"allocatable":{"cpu":"1"}}}`
	other   = `{"apiVersion":"example.com/v1","kind":"Pod","metadata":{"name":"x"},"spec":"text","status":7}`
	list    = `{"apiVersion":"v1","items":[` + podA + "," + other + "," + boundB + "," + system + "," + node + `],"kind":"List"}`
	warning = "Warning: v1 Endpoints is deprecated in v1.33+: use EndpointSlice\n"
	logs    = "==== START logs for container c of pod a/b ====\n{\"kind\": \"Pod\n--- [ \x00==== END logs for container c of pod a/b ====\n"
)

func toYAML(text string) string {
	converted, err := yaml.JSONToYAML([]byte(text))
	if err != nil {
		panic(err)
	}
	return string(converted)
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

func listOf(items ...string) string {
	return `{"apiVersion":"v1","items":[` + strings.Join(items, ",") + `],"kind":"List"}`
}

// page is an API reply with more in its metadata.
func page(metadata string, items ...string) string {
	return `{"kind":"PodList","metadata":{"resourceVersion":"7",` + metadata + `},"items":[` + strings.Join(items, ",") + "]}\n"
}

func event(kind, object string) string { return `{"type":"` + kind + `","object":` + object + "}\n" }

// forms all hold the waiting pod a and the node n.
func forms() map[string]string {
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(list), "", "    ")
	return map[string]string{
		"list":            indented.String(),
		"list in YAML":    "# A comment.\n" + toYAML(list),
		"raw reply":       `{"kind":"PodList","items":[{` + bareA + `}]}` + node,
		"sorted reply":    `{"items":[{` + bareA + `},{"metadata":{"name":"svc"},"spec":{}}],"kind":"PodList"}{"kind":"EventList","items":null}` + node,
		"documents":       "%YAML 1.1\n---\n" + toYAML(podA) + "--- # next\n" + toYAML(node) + "...\n---\n",
		"joined YAML":     toYAML(podA) + "\ufeff" + toYAML(node),
		"YAML sequence":   toYAML("[" + podA + "," + node + "]"),
		"YAML alias":      toYAML(podA) + "---\nkind: Node\nmetadata: {name: &n \"n\", labels: {host: *n}}",
		"lower-case kind": strings.Replace(podA, `"Pod"`, `"pod"`, 1) + node,
		"array":           "[" + podA + "," + node + "]",
		"lines":           podB + "\n" + podA + "\n" + node + "\n" + boundB,
		"events":          event("ADDED", podA) + event("ADDED", podB) + event("BOOKMARK", `{"kind":"Pod"}`) + event("DELETED", podB) + event("MODIFIED", node),
		"logs":            node + "\n" + logs + podA + "\n" + logs,
		"logs in YAML":    toYAML(node) + logs + "---\n" + toYAML(podA),
		"gzip":            zipped(podA) + zipped(node),
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(indented.String(), "\n", "\r\n"),
		"UTF-16":          utf16(unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(toYAML(list), "\n", "\r\n")),
		"UTF-16, gzipped": zipped(utf16(unicode.BigEndian, unicode.UseBOM, list)),
		"joined JSON":     podA + "\n\ufeff" + node,
		"warning in JSON": warning + podA + "\n" + warning + node,
		"warning in YAML": warning + toYAML(listOf(podA)) + warning + toYAML(listOf(node)),
		"klog in JSON":    "E1226 12:00:00.000000    7 memcache.go:287] no resource list: a: b\n" + podA + node,
		"title in YAML":   "Cluster: prod\n" + toYAML(listOf(podA)) + toYAML(listOf(node)),
		"flow style":      "{kind: Node, metadata: {name: \"n\", labels: {80: a, on: b}}}\n---\n" + podA,
		"carriage return": strings.ReplaceAll("# A comment.\n"+toYAML(node)+"---\n"+toYAML(podA), "\n", "\r"),
		"all pages":       page(`"continue":"x","remainingItemCount":1`, podA) + page(`"continue":""`, boundB) + node,
		"long log line":   node + "\n" + strings.Replace(logs, "\x00", strings.Repeat("x", 64<<10-20), 1) + podA,
	}
}

// reader is a Reader with the model that it fills.
type reader struct {
	*dump.Reader
	*fit.Cluster
	// told has the notes of Finish.
	told string
}

// newReader keeps every kind, unless it is given some.
func newReader(kinds ...catalog.Kind) *reader {
	if len(kinds) == 0 {
		kinds = source.KindsFor(^0)
	}
	cluster := fit.New(fit.Options{})
	return &reader{Reader: dump.New(dump.Options{Cluster: cluster, Kinds: kinds}), Cluster: cluster}
}

func (s *reader) finish(readErr error) (*reader, error) {
	if readErr != nil {
		return s, readErr
	}
	notes, err := s.Finish()
	s.told = strings.Join(notes, "\n")
	return s, err
}

func (s *reader) completeKinds() []fit.Kind {
	return slices.DeleteFunc(fit.Kinds(), func(kind fit.Kind) bool { return !s.IsComplete(kind) })
}

func read(text string, kinds ...catalog.Kind) (*reader, error) {
	s := newReader(kinds...)
	return s.finish(s.Read("dump", strings.NewReader(text)))
}

func TestForms(t *testing.T) {
	for name, text := range forms() {
		s, err := read(text)
		require.NoError(t, err, name)
		require.Equal(t, []string{"a"}, pt.Names(s.Pods()), name)
		assert.Equal(t, `\"]} größe`, s.Pods()[0].Status.Conditions[0].Message, name)
		assert.Equal(t, "default", s.Pods()[0].Namespace, name)
		assert.Len(t, s.Nodes(), 1, name)
	}
}

func TestEmptyListIsNoPods(t *testing.T) {
	for _, text := range []string{`{"items":[],"kind":"List"}`, `{"kind":"PodList","items":null}`, "[]", "apiVersion: v1\nitems: []\nkind: List\n"} {
		s, err := read(text)
		require.NoError(t, err, text)
		assert.True(t, s.SawPods(), text)
	}
	s, err := read(node)
	require.NoError(t, err)
	assert.False(t, s.SawPods())
}

func TestBadInput(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for _, c := range [][2]string{
		{"", "line 1: the file is empty"}, {"# nothing\n\n", "no Kubernetes object"}, {"{}", "no Kubernetes object"}, {"\x00\x01\x02", "neither a tar"},
		{utf16(unicode.LittleEndian, unicode.IgnoreBOM, list), "with a byte order mark"},
		{"NAME   READY   STATUS\nweb    0/1     Pending\n", "line 1: this is kubectl's table"},
		{"Name:         web\nNamespace:    shop\n", "describe"},
		{"web    0/1     Pending\n", "neither JSON nor YAML"},
		{"// saved\n" + podA, "line 1: other text comes before"},
		{`{"kind":"Table","rows":[]}`, "table"},
		{`{"kind":"Status","status":"Failure","message":"pods is forbidden"}`, "pods is forbidden"},
		{podA + "\n\n" + podB[:40], "line 3: the file is cut off"},
		{podA + "\n" + logs[:60], "cut off"},
		{zipped(list)[:100], "cut off"},
		{"{\"items\":[\n" + podA + ",\n{\"a\":tru e}]}", "line 3: bad JSON"},
		{`{"items":[` + podA + `,]}`, "bad JSON"},
		{strings.ReplaceAll(toYAML(node)+toYAML(podA), "\n", "\r"), "several objects"},
		{"{kind: Node, metadata: {name: a}}\n{kind: Node, metadata: {name: b}}\n", "bad YAML"},
		{"{kind: Node, metadata: {name: a}", "bad YAML"},
		{toYAML(podA) + "---\napiVersion: v1\nmetadata:\n  name: x\n", "line 17: the object that starts here has no kind"},
		{podA + "\n" + `{"apiVersion":"v1","metadata":{"name":"x"}}`, "line 2: the object that starts here has no kind"},
		{listOf(podA) + "\nError from server (Forbidden): nodes is forbidden\n" + node, "line 2: kubectl failed while it saved this: Error from server (Forbidden)"},
		{toYAML(listOf(podA)) + "Error from server: etcd is down\n", "etcd is down"},
		{page(`"continue":"x"`, podA), "one page of a longer list"},
		{toYAML(page(`"continue":"x"`, podA)), "one page of a longer list"},
		{page(`"continue":"x","remainingItemCount":2`, podA) + page(`"continue":""`, podB), "one page of a longer list"},
		{node + "\n" + logs + "\n{\n  \"kind\": \"Pod\"\n}", "line 6: the Pod that starts here has no name"},
		{`{"items":[7]}`, "of the type number"},
		{podA + " oops", "bad JSON"},
		{strings.Replace(podA, "2026-01-02T12:00:00Z", "noon", 1), "pod default/a"},
		{toYAML(podA) + "---\nkind: Pod\n\tbad: tab\n", "line 18: bad YAML"},
		{`{"a":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + "}", "deeper than the limit"},
		{"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "deeper than the limit"},
		{`{"a":"` + strings.Repeat("x", 17<<20), "larger than the limit"},
		{laughs, "excessive aliasing"},
		{"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 1000) + "]", "aliases are expanded"},
		{"a: &a [*a]", "contains itself"},
	} {
		_, err := read(c[0])
		require.Error(t, err, "%.200q", c[0])
		assert.ErrorContains(t, err, c[1])
		assert.ErrorContains(t, err, "dump: ")
	}
}

func TestWhatIsLeftOutIsTold(t *testing.T) {
	for text, want := range map[string]string{
		listOf(podA, `{"metadata":{"name":"b"}}`):                                        "dump: left out 1 object with no kind",
		`{"kind":"EventList","metadata":{"continue":"x"},"items":[{"reason":"Pulled"}]}`: "one page of a longer list",
	} {
		s, err := read(text)
		require.NoError(t, err)
		assert.Contains(t, s.told, want)
	}
}

// A cut is either refused, or so late that nothing of the pod is lost.
func TestCutOffNeverReadsAsNoPods(t *testing.T) {
	for _, text := range []string{list, toYAML(list), toYAML(podA)} {
		for length := range len(text) {
			s, err := read(text[:length])
			if err != nil {
				continue
			}
			require.Len(t, s.Pods(), 1, "%q", text[:length])
			require.Equal(t, conditions.Unschedulable, conditions.StateOf(s.Pods()[0]), "%q", text[:length])
		}
	}
}

func TestItemsUnderAnotherKindAreNotCutOff(t *testing.T) {
	for _, kind := range []string{"LIST", "Playbook"} {
		asJSON := fmt.Sprintf(`{"apiVersion":"v1","items":[%s],"kind":%q}`, podA, kind)
		for _, text := range []string{asJSON, toYAML(asJSON)} {
			s, err := read(text)
			require.NoError(t, err, text)
			assert.Len(t, s.Pods(), 1, text)
		}
	}
}

func TestItemsTakeNoKindFromWhatIsNoList(t *testing.T) {
	const kindlessPod = `{"metadata":{"name":"a"},"spec":{"containers":[{"name":"app"}]}}`
	kindFirst := `{"apiVersion":"v1","kind":"podlist","items":[` + kindlessPod + `]}`
	for _, text := range []string{kindFirst, toYAML(kindFirst)} {
		s, err := read(text)
		require.NoError(t, err, text)
		assert.Len(t, s.Pods(), 1, text)
	}
}

func TestLongYAMLListIsReadInBatches(t *testing.T) {
	var text strings.Builder
	text.WriteString("apiVersion: v1\nitems:\n")
	for i := range 3000 {
		fmt.Fprintf(&text, "  - kind: Pod\n    metadata:\n      name: p%d\n      annotations:\n        a: |\n          - %s\n", i, strings.Repeat("x", 1000))
	}
	s, err := read(text.String() + "kind: List\n")
	require.NoError(t, err)
	assert.Len(t, s.Pods(), 3000)
	_, err = read(text.String())
	assert.ErrorContains(t, err, "cut off")
	_, err = read(text.String() + "  - a: b: c\n")
	assert.ErrorContains(t, err, "line 18003")

	_, sequence, _ := strings.Cut(text.String(), "items:\n")
	s, err = read(strings.Repeat(sequence, 6))
	require.NoError(t, err, "a bare sequence may be longer than one object")
	assert.Len(t, s.Pods(), 3000)
}

func FuzzRead(f *testing.F) {
	for _, text := range forms() {
		if len(text) < 10_000 { // A long seed slows the fuzzer down.
			f.Add(text)
		}
	}
	f.Add(asTar(supportBundle()))
	f.Add(asTar(mustGather()))
	f.Fuzz(func(t *testing.T, text string) {
		s, err := read(text)
		if err != nil {
			require.ErrorContains(t, err, "dump")
			return
		}
		for _, pod := range s.Pods() {
			require.NotEmpty(t, pod.Name)
			require.Len(t, s.Check(pod).Closest(1), min(1, len(s.Nodes())))
			require.NotEqual(t, conditions.None, conditions.StateOf(pod))
		}
	})
}

func BenchmarkRead(b *testing.B) {
	text, err := os.ReadFile("../../../testdata/dump.json")
	require.NoError(b, err)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		require.NoError(b, newReader().Read("dump", bytes.NewReader(text)))
	}
}
