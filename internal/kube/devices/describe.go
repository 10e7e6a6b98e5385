package devices

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// Description is a [Shortage] on one node, with the objects behind it.
type Description struct {
	Text string
	// Object is "Kind/name" or "Kind/namespace/name".
	Object string
	Driver string
	// Holder is a pod that has one of the devices, and Taint one that keeps a device from the pod.
	Holder types.NamespacedName
	Taint  v1.Taint
}

// Describe puts into words the shortage that [Check.On] has given for a node.
func (c *Check) Describe(node *v1.Node, shortage Shortage) Description {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, r := c.siteOf(node), shortage.Request
	v := c.survey(s, r)
	d := Description{Object: "DeviceClass/" + r.DeviceClassName, Driver: DriverOf(c.objects, r.DeviceClassName)}
	if len(v.ofClass) > 0 {
		d.Driver, d.Object = v.ofClass[0].slice.Spec.Driver, "ResourceSlice/"+v.ofClass[0].slice.Name
	}
	asks := fmt.Sprintf("%s asks for %s of the class %s", shortage.Claim, units.Count(shortage.Needs, "device"), r.DeviceClassName)
	if shortage.Needs == 0 {
		asks = fmt.Sprintf("%s asks for devices of the class %s", shortage.Claim, r.DeviceClassName)
	}
	switch shortage.Fault {
	case NotPublished:
		d.Text = asks + ", and " + c.describeAbsence(s, &d)
	case NoMatch:
		d.Text = fmt.Sprintf("%s, and none of the node's %d matches %s%s", asks, len(v.ofClass), describeTerms(r), describeValues(r, v.ofClass))
	case TooLarge:
		d.Text = fmt.Sprintf("%s, and the node has %d that it could use", asks, len(v.matching))
		if shortage.Needs == 0 {
			d.Text = asks + ", and the node's would not meet all of the pod's requests and constraints together, even if all were free"
		}
	case Tainted:
		d.Text = asks + ", and " + c.describeTaint(v, r, &d)
	case InUse:
		d.Text = asks + ", and " + c.describeHolders(v, shortage, &d)
		if object := d.Object; len(v.untainted) < len(v.matching) {
			d.Text += "; " + c.describeTaint(v, r, &d)
			d.Object = object
		}
	default:
		_, err := c.allocator.Allocate(c.jobFor(s, new(stepsPerNode)))
		d.Text = fmt.Sprintf("%s cannot be allocated: %v%s", shortage.Claim, cmp.Or(v.err, err), describeValues(r, v.ofClass))
	}
	return d
}

func (c *Check) describeAbsence(s site, d *Description) string {
	if slice := c.partialSlice(s); slice != nil && slice.Spec.Driver == d.Driver {
		d.Object = "ResourceSlice/" + slice.Name
		return fmt.Sprintf("the driver %s has not published all %d slices of its pool %s", d.Driver, slice.Spec.Pool.ResourceSliceCount, slice.Spec.Pool.Name)
	}
	own := slices.DeleteFunc(slices.Clone(s.slices), func(slice *resourcev1.ResourceSlice) bool { return slice.Spec.Driver != d.Driver })
	if len(own) == 0 {
		return "the driver " + d.Driver + " has published no ResourceSlice for the node"
	}
	d.Object = "ResourceSlice/" + own[0].Name
	if slices.ContainsFunc(own, func(slice *resourcev1.ResourceSlice) bool { return len(slice.Spec.Devices) > 0 }) {
		return "none of the devices that the driver " + d.Driver + " publishes for the node is of that class"
	}
	return "the driver " + d.Driver + " has published an empty ResourceSlice for the node, with no devices"
}

func (c *Check) describeTaint(v survey, r Request, d *Description) string {
	device := v.matching[slices.IndexFunc(v.matching, func(d found) bool { return untolerated(d.Device, r) != nil })]
	taint := untolerated(device.Device, r)
	d.Taint = v1.Taint{Key: taint.Key, Value: taint.Value, Effect: v1.TaintEffect(taint.Effect)}
	d.Object = "ResourceSlice/" + device.slice.Name
	from := "its driver"
	for _, rule := range c.rules {
		if rule.Taint.Key == taint.Key && rule.selects(device.slice, device.Name) {
			d.Object, from = "DeviceTaintRule/"+rule.Name, "the DeviceTaintRule "+rule.Name
		}
	}
	return fmt.Sprintf("a taint keeps it from %d of the node's %d: %s has %s from %s", len(v.matching)-len(v.untainted), len(v.matching), device.Name, d.Taint.ToString(), from)
}

func (c *Check) describeHolders(v survey, shortage Shortage, d *Description) string {
	claims := map[string]*resourcev1.ResourceClaim{}
	for _, device := range v.untainted {
		for _, h := range c.inventory.pool(poolOf(device.slice)).held {
			// Where no count shows the fault, any device of the pool may be in the way, as a partition is of the whole.
			if h.Device == device.Name || shortage.Needs == 0 {
				claims[h.claim.Namespace+"/"+h.claim.Name] = h.claim
			}
		}
	}
	var holders []string
	for i, name := range slices.Sorted(maps.Keys(claims)) {
		users := UsersOf(claims[name])
		if i == 0 {
			d.Object = "ResourceClaim/" + name
		}
		if len(users) == 0 {
			holders = append(holders, "the claim "+name+", which no pod uses")
			continue
		}
		d.Holder = cmp.Or(d.Holder, users[0])
		holders = append(holders, "the pod "+users[0].String())
	}
	slices.Sort(holders)
	to := "allocated to " + few(slices.Compact(holders))
	switch {
	case len(holders) == 0:
		return "devices that it needs, or their shared counters, are allocated to other claims"
	case shortage.Needs == 0:
		return "what is free on the node does not meet its requests; the rest is " + to
	case len(v.untainted) == 1 && len(v.free) == 0:
		return "the only one that it could use is " + to
	case len(v.free) == 0:
		return fmt.Sprintf("all %d that it could use are %s", len(v.untainted), to)
	default:
		return fmt.Sprintf("of the %d that it could use, it finds only %d free; the rest are %s", len(v.untainted), len(v.free), to)
	}
}

// describeTerms gives a request's selectors, and the capacities that it asks of each device.
func describeTerms(r Request) string {
	terms, wanted := Expressions(r.Selectors), r.capacities()
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		terms = append(terms, fmt.Sprintf("%s >= %s", name, new(wanted[name])))
	}
	return strings.Join(terms, " && ")
}

func few(names []string) string {
	const most = 4
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprint(len(names)-most, " more"))
	}
	return units.List(names)
}

func describeValues(r Request, devices []found) string {
	slice := &resourcev1.ResourceSlice{}
	for _, d := range devices {
		slice.Spec.Devices = append(slice.Spec.Devices, *d.Device)
	}
	values := Values{}
	if values.Add(r, slice); len(values) == 0 {
		return ""
	}
	return "; they have " + values.String()
}

// Values has, by name, the values that some devices have of the attributes and capacities which a request's selectors read.
type Values map[string]sets.Set[string]

// Add takes in the devices of some slices. If one lacks all that the selectors read, the names of its attributes are taken in place of values.
func (values Values) Add(r Request, all ...*resourcev1.ResourceSlice) {
	if len(r.Selectors)+len(r.capacities()) == 0 {
		return
	}
	var read reading
	read.addCapacities(r.Capacity)
	for _, expression := range Expressions(r.Selectors) {
		read.addSelector(expression)
	}
	for _, slice := range all {
		for i := range slice.Spec.Devices {
			values.addDevice(read, strings.Join(Expressions(r.Selectors), " "), &slice.Spec.Devices[i])
		}
	}
}

func (values Values) addDevice(read reading, selectors string, device *resourcev1.Device) {
	isAdded := false
	add := func(name resourcev1.QualifiedName, value string) {
		if values[string(name)] == nil {
			values[string(name)] = sets.New[string]()
		}
		values[string(name)].Insert(value)
		isAdded = true
	}
	isRead := func(names []resourcev1.QualifiedName, name resourcev1.QualifiedName) bool {
		return slices.Contains(names, name) || (read.isAll && strings.Contains(selectors, "."+string(name)))
	}
	for name, attribute := range device.Attributes {
		if isRead(read.attributes, name) {
			add(name, textOf(attribute))
		}
	}
	for name, capacity := range device.Capacity {
		if isRead(read.capacities, name) {
			add(name, capacity.Value.String())
		}
	}
	if !isAdded {
		for name := range device.Attributes {
			add(attributeNames, string(name))
		}
	}
}

// attributeNames is the key of [Values] for the names themselves. No attribute has a space in its own.
const attributeNames = "the attributes"

// String writes them as "model: a100, t4; and memory: 16Gi".
func (values Values) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		const most = 12
		list := sets.List(values[name])
		if len(list) > most {
			list = append(list[:most], fmt.Sprint(len(list)-most, " more"))
		}
		parts = append(parts, name+": "+strings.Join(list, ", "))
	}
	return strings.Join(parts, "; and ")
}

func textOf(a resourcev1.DeviceAttribute) string {
	switch {
	case a.StringValue != nil:
		return *a.StringValue
	case a.VersionValue != nil:
		return *a.VersionValue
	case a.IntValue != nil:
		return strconv.FormatInt(*a.IntValue, 10)
	case a.BoolValue != nil:
		return strconv.FormatBool(*a.BoolValue)
	default:
		return "(a list)"
	}
}

var theDriver = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`device\.driver\s*==\s*["']([\w.-]+)["']`) })

// DriverOf returns the driver that a class selects. If it names none, that is taken to be called as the class is.
func DriverOf(objects *store.Store, className string) string {
	if class, exists := store.Get[*resourcev1.DeviceClass](objects, "", className); exists {
		if match := theDriver().FindStringSubmatch(strings.Join(Expressions(class.Spec.Selectors), " ")); match != nil {
			return match[1]
		}
	}
	return className
}
