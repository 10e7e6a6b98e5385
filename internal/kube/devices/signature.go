package devices

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// This file tells which nodes are sure to get the same answer from the allocator. Real devices all
// differ, in a UUID if in nothing else, so only what the pod's claims can read of them is compared.

// reading is the attributes and capacities that some claims can read.
type reading struct {
	// Each name is there with its domain and without, since a slice may leave out that of its own driver.
	attributes, capacities []resourcev1.QualifiedName
	// isAll is set if a selector may read any of them.
	isAll bool
}

// theAccess matches each word "device" in a selector. If that leads to one named attribute or capacity, it captures which of
// the two, the domain, the name in one of two places, and a sign that the name may be that of a method such as exists.
var theAccess = sync.OnceValue(func() *regexp.Regexp {
	const text = `\[\??["']([\w.-]+)["']\]`
	return regexp.MustCompile(`\bdevice\b(?:\.(driver|allowMultipleAllocations)\b|\.(attributes|capacity)` + text + `(?:` + text + `|\.\??(\w+)\s*([(/])?))?`)
})

func (r *reading) addSelector(expression string) {
	for _, match := range theAccess().FindAllStringSubmatch(expression, -1) {
		field, collection, domain, name, isCall := match[1], match[2], match[3], match[4]+match[5], match[6] != ""
		switch {
		case field != "":
		case collection == "" || isCall:
			r.isAll = true
		case collection == "attributes":
			addName(&r.attributes, domain+"/"+name)
		default:
			addName(&r.capacities, domain+"/"+name)
		}
	}
}

func (r *reading) addConstraints(constraints []resourcev1.DeviceConstraint) {
	for _, c := range constraints {
		addName(&r.attributes, string(ptr.Deref(c.MatchAttribute, ptr.Deref(c.DistinctAttribute, ""))))
	}
}

func (r *reading) addCapacities(wanted *resourcev1.CapacityRequirements) {
	for name := range ptr.Deref(wanted, resourcev1.CapacityRequirements{}).Requests {
		r.isAll = r.isAll || !strings.Contains(string(name), "/") // Its domain is that of whichever driver.
		addName(&r.capacities, string(name))
	}
}

func addName(names *[]resourcev1.QualifiedName, qualified string) {
	_, bare, _ := strings.Cut(qualified, "/")
	for _, name := range []resourcev1.QualifiedName{resourcev1.QualifiedName(qualified), resourcev1.QualifiedName(bare)} {
		if !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
}

// appendSignature appends what is equal for two sites only if the allocator answers them alike.
func (c *Check) appendSignature(out []byte, s site) []byte {
	const usual = 16 // So many columns or devices need no allocation.
	for _, claim := range s.claims {
		out = appendText(out, string(claim.Resource))
	}
	for _, slice := range s.slices {
		p := c.inventory.pool(poolOf(slice))
		table := c.columnsFor(slice, p)
		if table == nil {
			out = appendText(append(out, 'n'), slice.Name)
			for i := range slice.Spec.Devices {
				if ptr.Deref(slice.Spec.PerDeviceNodeSelection, false) && reaches(&slice.Spec.Devices[i], s.node) {
					out = binary.AppendUvarint(append(out, 'r'), uint64(i))
				}
			}
			continue
		}
		// It matters how many devices of each sort are allocated, but not which.
		out = appendText(append(out, 's'), slice.Spec.Driver)
		read, held := table.appendRead(make([][]string, 0, usual), &c.reading), make([]int, 0, usual)
		for i := range slice.Spec.Devices {
			if p.holderOf(slice.Spec.Devices[i].Name) == nil {
				out = appendDevice(append(out, 'f'), read, i)
			} else {
				held = append(held, i)
			}
		}
		for _, i := range held {
			out = appendDevice(append(out, 'h'), read, i)
		}
	}
	return out
}

// columnsFor returns nil if the devices of a slice cannot be compared by what the claims read, as when a rule has tainted some.
func (c *Check) columnsFor(slice *resourcev1.ResourceSlice, p pool) *columns {
	if c.reading.isAll || len(p.slices) != 1 || p.slices[0] != slice {
		return nil
	}
	return p.columns()
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// selection is a selector, and all that it can read of some device.
type selection struct{ expression, driver, device string }

// selects evaluates a selector once for the devices that look alike. The caller holds the lock.
func (c *Check) selects(expression string, d found) (bool, error) {
	table := c.columnsFor(d.slice, c.inventory.pool(poolOf(d.slice)))
	if table == nil {
		return c.allocator.Selects(expression, d.slice.Spec.Driver, d.Device)
	}
	key := selection{expression, d.slice.Spec.Driver, string(appendDevice(nil, table.appendRead(nil, &c.reading), d.index))}
	if matches, isKnown := c.selections[key]; isKnown {
		return matches, nil
	}
	matches, err := c.allocator.Selects(expression, d.slice.Spec.Driver, d.Device)
	if err == nil {
		c.selections[key] = matches
	}
	return matches, err
}
