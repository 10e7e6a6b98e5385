package trim

import (
	"crypto/sha256"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// remembered bounds the values kept for sharing. Beyond it, pods are still
// trimmed but share less.
const remembered = 4096

// decoder decodes a pod in two parts: a template, which is decoded only once for
// all the pods that have the same, and what is the pod's own. Working on protobuf
// also lets it keep the fields that only newer versions of k8s.io/api have.
type decoder struct {
	templateMask, ownMask *wire.Mask
	templates             *lru.Cache
	masked                []byte
	own                   v1.Pod
}

func newDecoder(templateMask, ownMask *wire.Mask, templates int) decoder {
	return decoder{templateMask: templateMask, ownMask: ownMask, templates: lru.New(templates)}
}

// template returns a pod that is shared, and must not be modified.
func (d *decoder) template(encoded []byte) (_ *v1.Pod, err error) {
	if d.masked, err = d.templateMask.Append(d.masked[:0], encoded); err != nil {
		return nil, err
	}
	key := sha256.Sum256(d.masked) // The encoding has map keys in order.
	if earlier, ok := d.templates.Get(key); ok {
		return earlier.(*v1.Pod), nil
	}
	template := &v1.Pod{}
	if err := template.Unmarshal(d.masked); err != nil {
		return nil, err
	}
	d.templates.Add(key, template)
	return template, nil
}

// decode returns both parts. The next call overwrites own.
func (d *decoder) decode(encoded []byte) (template, own *v1.Pod, err error) {
	if template, err = d.template(encoded); err != nil {
		return nil, nil, err
	}
	if d.masked, err = d.ownMask.Append(d.masked[:0], encoded); err != nil {
		return nil, nil, err
	}
	d.own = v1.Pod{}
	return template, &d.own, d.own.Unmarshal(d.masked)
}
