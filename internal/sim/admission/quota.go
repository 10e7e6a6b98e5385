package admission

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// QuotaError is a refusal by a ResourceQuota.
type QuotaError struct {
	Quota string
	// Unstated has what the quota counts and a container does not state, if that is the reason.
	Unstated []string

	text string
}

func (e *QuotaError) Error() string { return e.text }

// Raise is what a quota would have to allow.
type Raise struct {
	Quota *v1.ResourceQuota
	Hard  v1.ResourceList
}

// Order says to make the raise, with no capital and no full stop.
func (r Raise) Order() string {
	var phrases []string
	for _, name := range namesIn(r.Hard) {
		phrases = append(phrases, fmt.Sprintf("%s from %s to %s", name, new(r.Quota.Spec.Hard[name]), new(r.Hard[name])))
	}
	return fmt.Sprintf("in the ResourceQuota %s, raise %s", r.Quota.Name, units.List(phrases))
}

// Ledger keeps the accounts of the ResourceQuotas while objects come and go.
type Ledger struct {
	server *Server
	// existing lists what a namespace has, for a quota whose status does not say.
	existing func(namespace string) []Charge
	accounts map[*v1.ResourceQuota]*account
}

type account struct {
	used v1.ResourceList
	// overdrawn has the most that was used of each resource that went over its limit.
	overdrawn v1.ResourceList
}

// NewLedger starts from each quota's status. For a limit that has none yet, it adds up what existing returns.
func (s *Server) NewLedger(existing func(namespace string) []Charge) *Ledger {
	return &Ledger{server: s, existing: existing, accounts: map[*v1.ResourceQuota]*account{}}
}

// Clone returns a ledger that changes independently of l.
func (l *Ledger) Clone() *Ledger {
	clone := l.server.NewLedger(l.existing)
	for quota, a := range l.accounts {
		clone.accounts[quota] = &account{used: maps.Clone(a.used), overdrawn: maps.Clone(a.overdrawn)}
	}
	return clone
}

// Store puts the server's quotas among some objects, each with the usage that the ledger has for it.
func (l *Ledger) Store(objects *store.Store) {
	for quota := range store.All[*v1.ResourceQuota](l.server.objects) {
		booked := *quota
		if a := l.accounts[quota]; a != nil {
			booked.Status.Used = a.used
		}
		objects.Set(&booked)
	}
	if l.server.objects.IsWhole(catalog.ResourceQuotas, "") {
		objects.MarkWhole(catalog.ResourceQuotas, "")
	}
}

// HasQuota reports whether anything is counted in a namespace.
func (s *Server) HasQuota(namespace string) bool { return len(s.quotas()[namespace]) > 0 }

// QuotaOnDevices returns one of a namespace's quotas that counts ResourceClaims or their devices, or nil.
func (s *Server) QuotaOnDevices(namespace string) *v1.ResourceQuota {
	for _, quota := range s.quotas()[namespace] {
		for name := range quota.Spec.Hard {
			if strings.HasSuffix(string(name), v1.ResourceClaimsPerClass) || name == "count/resourceclaims.resource.k8s.io" {
				return quota
			}
		}
	}
	return nil
}

// accountsOf yields those that a charge counts in.
func (l *Ledger) accountsOf(c Charge) iter.Seq2[*v1.ResourceQuota, *account] {
	return func(yield func(*v1.ResourceQuota, *account) bool) {
		for _, quota := range l.server.quotas()[c.namespace] {
			if !c.countsIn(quota) {
				continue
			}
			if l.accounts[quota] == nil {
				l.accounts[quota] = l.open(quota)
			}
			if !yield(quota, l.accounts[quota]) {
				return
			}
		}
	}
}

func (l *Ledger) open(quota *v1.ResourceQuota) *account {
	a := &account{used: v1.ResourceList{}, overdrawn: v1.ResourceList{}}
	if slices.ContainsFunc(namesIn(quota.Spec.Hard), func(name v1.ResourceName) bool { _, isCounted := quota.Status.Used[name]; return !isCounted }) {
		for _, c := range l.existing(quota.Namespace) {
			if c.countsIn(quota) {
				a.add(c)
			}
		}
	}
	maps.Copy(a.used, quota.Status.Used)
	return a
}

func (a *account) add(c Charge) {
	for name, amount := range c.usage {
		a.used[name] = units.Plus(a.used[name], amount)
	}
}

// exceeded returns the limits that a charge would take the account over.
func (a *account) exceeded(quota *v1.ResourceQuota, c Charge) []v1.ResourceName {
	return slices.DeleteFunc(namesIn(quota.Spec.Hard), func(name v1.ResourceName) bool {
		amount := c.usage[name]
		return amount.IsZero() || new(units.Plus(a.used[name], amount)).Cmp(quota.Spec.Hard[name]) <= 0
	})
}

// Check returns a [QuotaError] if the creation of an object would be refused.
func (l *Ledger) Check(c Charge) error {
	for quota, a := range l.accountsOf(c) {
		if names := c.unstated(quota); len(names) > 0 {
			text := fmt.Sprintf("the ResourceQuota %s counts %s, which each container must therefore state", quota.Name, units.List(names))
			return &QuotaError{Quota: quota.Name, Unstated: names, text: text}
		}
		var phrases []string
		for _, name := range a.exceeded(quota, c) {
			phrases = append(phrases, fmt.Sprintf("%s is at %s of %s, and %s takes %s", name, new(a.used[name]), new(quota.Spec.Hard[name]), c.subject, new(c.usage[name])))
		}
		if len(phrases) > 0 {
			return &QuotaError{Quota: quota.Name, text: "in the ResourceQuota " + quota.Name + ", " + strings.Join(phrases, "; ")}
		}
	}
	return nil
}

// Allows returns how many objects with one charge would be created before one is refused.
func (l *Ledger) Allows(c Charge) int {
	if l.Check(c) != nil {
		return 0
	}
	times := int64(math.MaxInt32)
	for quota, a := range l.accountsOf(c) {
		for name, hard := range quota.Spec.Hard {
			if each := c.usage[name]; !each.IsZero() {
				left := units.Minus(hard, a.used[name])
				times = min(times, left.MilliValue()/each.MilliValue())
			}
		}
	}
	return int(times)
}

// Take books an object's creation, whether or not it would be refused.
func (l *Ledger) Take(c Charge) {
	for _, a := range l.accountsOf(c) {
		a.add(c)
	}
}

// Overdraw is like [Ledger.Take], and notes for [Ledger.Raises] any limit that is exceeded.
func (l *Ledger) Overdraw(c Charge) {
	for quota, a := range l.accountsOf(c) {
		exceeded := a.exceeded(quota, c)
		a.add(c)
		for _, name := range exceeded {
			if used := a.used[name]; used.Cmp(a.overdrawn[name]) > 0 {
				a.overdrawn[name] = used
			}
		}
	}
}

// Release books an object's deletion.
func (l *Ledger) Release(c Charge) {
	for _, a := range l.accountsOf(c) {
		for name, amount := range c.usage {
			a.used[name] = units.Minus(a.used[name], amount)
		}
	}
}

// Raises returns the least changes to the quotas under which nothing would have been overdrawn, by name.
func (l *Ledger) Raises() (raises []Raise) {
	for quota, a := range l.accounts {
		if len(a.overdrawn) > 0 {
			raises = append(raises, Raise{quota, a.overdrawn})
		}
	}
	slices.SortFunc(raises, func(a, b Raise) int { return cmp.Compare(a.Quota.Name, b.Quota.Name) })
	return raises
}
