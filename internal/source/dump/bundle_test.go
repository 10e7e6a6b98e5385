package dump_test

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// files has contents by path.
type files map[string]string

func (f files) with(more files) files {
	maps.Copy(f, more)
	return f
}

func (f files) without(name string) files {
	delete(f, name)
	return f
}

func namespaceCalled(name string) string { return strings.Replace(namespace, "default", name, 1) }

func typedList(kind string, items ...string) string {
	return `{"kind":"` + kind + `List","apiVersion":"v1","metadata":{"resourceVersion":"7"},"items":[` + strings.Join(items, ",") + "]}"
}

const (
	resources = "bundle/cluster-resources/"
	gathered  = "must-gather/image-sha256-0a/"
	// ghost is in places from which no pod should be taken.
	ghost = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"ghost"}}`
)

// supportBundle has the pod a, and 7 unrelated files.
func supportBundle() files {
	return files{
		resources + "namespaces.json":                    typedList("Namespace", namespace, namespaceCalled("kube-public"), namespaceCalled("kube-system")),
		resources + "nodes.json":                         typedList("Node", node),
		resources + "pods/default.json":                  typedList("Pod", podA, boundB),
		resources + "pods/kube-public.json":              typedList("Pod"),
		resources + "pods/kube-system.json":              typedList("Pod"),
		resources + "pvcs/default.json":                  `[{"metadata":{"name":"data"}}]`, // Early versions saved no kinds.
		resources + "priorityclasses.json":               typedList("PriorityClass", priority),
		resources + "custom-resources/nodes.x.io/a.json": `[{"apiVersion":"x.io/v1","kind":"Node","metadata":{"name":"custom"}}]`,
		"bundle/version.yaml":                            "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n",

		resources + "groups.json":                    `[{"name":"apps","versions":[]}]`,
		resources + "auth-cani-list/default.json":    `[{"verbs":["get"]}]`,
		resources + "pods/logs/default/b/main.log":   ghost,
		"bundle/analysis.json":                       "null",
		"bundle/cluster-info/cluster_version.json":   `{"info":{"major":"1"}}`,
		"bundle/execution-data/summary.txt":          "============ Collectors summary =============\nSucceeded (S): eXcluded (X):\n",
		"bundle/host-collectors/manifests/etcd.yaml": toYAML(ghost),
		"bundle/ceph/nodes/status.json":              `{"health":"ok"}`,
	}
}

// mustGather has the pod a, and 7 unrelated files.
func mustGather() files {
	return files{
		gathered + "cluster-scoped-resources/core/nodes/n.yaml":                      "---\n" + toYAML(node),
		gathered + "cluster-scoped-resources/config.openshift.io/nodes/cluster.yaml": "apiVersion: config.openshift.io/v1\nkind: Node\nmetadata:\n  name: cluster\n",
		gathered + "namespaces/default/default.yaml":                                 toYAML(namespace),
		gathered + "namespaces/default/core/pods.yaml":                               toYAML(typedList("Pod", podA, boundB)),
		gathered + "namespaces/default/pods/a/a.yaml":                                toYAML(podA),

		gathered + "namespaces/default/pods/b/main/main/logs/current.log": ghost,
		gathered + "audit_logs/kube-apiserver/audit.log.gz":               zipped(`{"kind":"Event","apiVersion":"audit.k8s.io/v1"}` + "\n{"),
		gathered + "insights-data/insights.tar.gz":                        zipped(asTar(files{"pod.json": ghost})),
		gathered + "version":            "openshift/must-gather\n4.19.0\n",
		gathered + "nodes/n/dmesg":      "[    0.000000] Linux version 5.14\n",
		"must-gather/timestamp":         "2026-01-02 12:00:00 +0000 UTC m=+0.1\n",
		"must-gather/event-filter.html": `<html><script>{"kind": "Pod"}</script>`,
	}
}

func asTar(f files) string {
	var b strings.Builder
	w := tar.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		_ = w.WriteHeader(&tar.Header{Name: "./" + name, Size: int64(len(f[name]))})
		_, _ = io.WriteString(w, f[name])
	}
	_ = w.Close()
	return b.String()
}

func asZip(f files) string {
	var b strings.Builder
	w := zip.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		member, _ := w.Create(name)
		_, _ = io.WriteString(member, f[name])
	}
	_ = w.Close()
	return b.String()
}

func asFolder(t *testing.T, f files) string {
	dir := t.TempDir()
	for name, text := range f {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func asFile(t *testing.T, text string) string {
	return filepath.Join(asFolder(t, files{"input": text}), "input")
}

func readPath(path string) (s *reader, told string, err error) {
	s = newReader()
	s, err = s.finish(s.ReadPath(path))
	return s, s.told, err
}

func TestBundles(t *testing.T) {
	all := []fit.Kind{fit.Nodes, fit.Pods, fit.Namespaces, fit.PersistentVolumeClaims}
	nodesOnly := all[:1]
	for name, c := range map[string]struct {
		files    files
		complete []fit.Kind
		tells    string
		fails    string
	}{
		"support bundle":  {supportBundle(), all, "read 10 files, and passed over 7 unrelated files", ""},
		"must-gather":     {mustGather(), nodesOnly, "passed over 7 unrelated files (-v 1 names each), with 1 archive", ""},
		"some namespaces": {mustGather(), nodesOnly, "only some namespaces (not of kube-public", ""},
		"all namespaces": {mustGather().with(files{
			gathered + "namespaces/kube-public/kube-public.yaml": toYAML(namespaceCalled("kube-public")),
			gathered + "namespaces/kube-public/core/pods.yaml":   toYAML(typedList("Pod")),
		}), all[:3], "", ""},
		"no right to some": {supportBundle().without(resources + "pods/kube-system.json"), nodesOnly, "only some namespaces (not of kube-system", ""},
		"pods not listed": {
			supportBundle().with(files{resources + "pods-errors.json": "{\n \"shop\": \"pods is forbidden\"\n}"}),
			[]fit.Kind{fit.Nodes, fit.Namespaces, fit.PersistentVolumeClaims}, `pods-errors.json says that not every Pod could be saved: { "shop": "pods is forbidden" }`, "",
		},
		"nodes not listed":            {supportBundle().with(files{resources + "nodes.json": "", resources + "nodes-errors.json": `["forbidden"]`}), all[1:], "not every Node", ""},
		"damaged claims":              {supportBundle().with(files{resources + "pvcs/shop.json": `{"kind":"Persis`}), all[:3], "shop.json could not be read in full: line 1: the file is cut off", ""},
		"damaged events":              {supportBundle().with(files{resources + "events/shop.json": `{"items":[{"involvedObject":{"kind":"Pod"}`}), all, "shop.json could not be read in full", ""},
		"claims elsewhere":            {supportBundle().without(resources + "pvcs/default.json").with(files{resources + "pvcs/kube-system.json": "[]"}), all[:3], "", ""},
		"a static pod":                {supportBundle(), all, "etcd.yaml: left out 1 pod that no cluster has stored", ""},
		"a reference to a pod":        {files{"all.json": list, "events.json": `{"kind":"EventList","items":[{"involvedObject":{"kind":"Pod","name":"a"`}, all[:2], "events.json could not be read", ""},
		"malformed, of no known kind": {files{"all.json": list, "stuck.json": "The connection to the server was refused: a: b"}, all[:2], "stuck.json could not be read", ""},
		"pods in a README":            {files{"all.json": list, "README.md": "```\n" + toYAML(podB) + "```\n"}, all[:2], "README.md could not be read in full: line 1: other text", ""},
		"pods in a wrapper":           {files{"all.json": list, "pods.json": `{"resources":[]}`}, all[:2], "pods.json could not be read", ""},
		"any name": {
			files{"saved.txt": toYAML(listOf(podA, system)), "more.log": warning + listOf(node), "shop/b.YAML.gz": zipped(toYAML(boundB)), "README.md": "```\nkind: Pod\n```\n", "._saved.json": "\x00", "pods.txt": "NAME  READY\n"},
			all[:2], "read 3 files, and passed over 3 unrelated files", "",
		},

		"cut pods":          {supportBundle().with(files{resources + "pods/shop.json": `{"ki`}), nil, "", "pods/shop.json: line 1: the file is cut off"},
		"empty pods":        {supportBundle().with(files{resources + "pods/shop.json": ""}), nil, "", "pods/shop.json: line 1: the file is empty"},
		"empty nodes":       {supportBundle().with(files{resources + "nodes.json": ""}), nil, "", "nodes.json: the file is empty"},
		"zeroed node":       {mustGather().with(files{gathered + "cluster-scoped-resources/core/nodes/m.yaml": "\x00\x00\x00\x00"}), nil, "", "m.yaml: this is neither"},
		"bad pod":           {mustGather().with(files{gathered + "namespaces/shop/pods/c/c.yaml": "a: b: c"}), nil, "", "c.yaml: line 1: bad YAML"},
		"a refusal":         {files{"nodes.json": node, "pending-pods.json": "Error from server (Forbidden)"}, nil, "", "pending-pods.json: line 1: kubectl failed"},
		"bad gzip":          {files{"nodes.json": node, "pods.json.gz": "\x1f\x8b"}, nil, "", "pods.json.gz: the gzip header"},
		"cut, by any name":  {files{"nodes.json": node, "saved.txt": podA[:60]}, nil, "", "saved.txt: line 1: the file is cut off"},
		"cut before a pod":  {files{"nodes.json": node, "all.json": listOf(claim, podA)[:120]}, nil, "", "all.json: line 1: the file is cut off"},
		"title above pods":  {files{"nodes.json": node, "saved.txt": "$ kubectl get pods -o json\n" + listOf(podA)}, nil, "", "saved.txt: line 1: other text comes before"},
		"page of pods":      {files{"pods.json": page(`"continue":"x"`, podA)}, nil, "", "pods.json: this is one page"},
		"nothing of a dump": {files{"notes.txt": "hello"}, nil, "", "found no Kubernetes object in it; passed over 1 unrelated file"},
	} {
		forms := map[string]string{"folder": asFolder(t, c.files), "tar.gz": asFile(t, zipped(asTar(c.files))), "zip": asFile(t, asZip(c.files))}
		for form, path := range forms {
			t.Run(name+" as "+form, func(t *testing.T) {
				s, told, err := readPath(path)
				if c.fails != "" {
					assert.ErrorContains(t, err, c.fails)
					return
				}
				require.NoError(t, err)
				assert.Equal(t, []string{"a"}, pt.Names(s.Pods()))
				assert.Contains(t, told, c.tells)
				assert.Equal(t, c.complete, s.completeKinds())
			})
		}
	}
}

func TestLinksInAFolderAreFollowed(t *testing.T) {
	dir, elsewhere := asFolder(t, files{"nodes.json": node}), asFolder(t, files{"pods.json": listOf(podA, boundB)})
	require.NoError(t, cmp.Or(os.Symlink(elsewhere, filepath.Join(dir, "shop")), os.Symlink(dir, filepath.Join(elsewhere, "back"))))
	s := dump.New(dump.Options{PodNames: []string{"b"}})
	require.NoError(t, s.ReadPath(dir))
	assert.ElementsMatch(t, []string{"a", "b"}, pt.Names(s.Pods()), "b is bound, but named")

	require.NoError(t, os.Symlink("absent", filepath.Join(dir, "more")))
	_, told, err := readPath(dir)
	require.NoError(t, err)
	assert.Contains(t, told, "more could not be read")
	require.NoError(t, os.Symlink("absent", filepath.Join(dir, "pods.yaml")))
	_, _, err = readPath(dir)
	assert.ErrorContains(t, err, "pods.yaml")
}

func TestCutOffArchiveIsRefused(t *testing.T) {
	bundle := files{"a/nodes.json": node, "b/notes.txt": "hello", "c/pods.json": podA}
	for _, whole := range []string{asTar(bundle), zipped(asTar(bundle))} {
		_, err := read(whole)
		require.NoError(t, err)
		for length := range len(whole) {
			_, err := read(whole[:length])
			require.Error(t, err, "%d of %d bytes", length, len(whole))
		}
	}
	whole := asZip(bundle)
	_, _, err := readPath(asFile(t, whole[:len(whole)/2]))
	assert.ErrorContains(t, err, "the archive is cut off or damaged")
	_, err = read(whole)
	assert.ErrorContains(t, err, "a zip archive has its index at the end")
}

func TestJoinedArchives(t *testing.T) {
	first, second := asTar(files{".saved/nodes.json": node}), asTar(files{"pods.json": podA})
	for _, joined := range []string{first + second, zipped(first) + zipped(second)} {
		s, err := read(joined)
		require.NoError(t, err)
		assert.Len(t, s.Nodes(), 1)
		assert.Len(t, s.Pods(), 1)
	}
}
