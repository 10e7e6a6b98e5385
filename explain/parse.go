package explain

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// grammar is the structure of messages, as opposed to the wording of clauses.
type grammar struct {
	// suffix starts what PostFilter plugins add, which gives no causes.
	suffix *regexp.Regexp
	// nested joins a gang's own trouble to that of one of its pods. What it
	// captures belongs to the latter.
	nested *regexp.Regexp
	// header starts a list of "3 reason" clauses, or one reason with no count.
	// It captures the number of nodes.
	header, counted, nextCounted *regexp.Regexp
	// oldHeader starts a list of "Reason (3)" clauses.
	oldHeader, oldClause *regexp.Regexp
	// wrapper is context that is put in front of a reason, and repeated is
	// what is put behind one.
	wrapper, repeated *regexp.Regexp
}

// Compiled on first use, so that programs that never parse do not pay for it.
var theGrammar = sync.OnceValue(func() *grammar {
	return &grammar{
		suffix: regexp.MustCompile(`(?:^|[.,:] +)(?:(?:pod group )?preemption: |no new claims to deallocate|still not schedulable|` +
			`(?:deallocation|deletion|deallocation and deletion) of (?:PodGroup )?ResourceClaims? completed|All PostFilter plugins are skipped)`),
		nested: regexp.MustCompile(`\. Origin reason is(?:: | (?:[^\s:]+: )?)|\. Additional pods cannot be scheduled due to:? |` +
			`, first placement status: |, (\d+/\d+ nodes are available)`),
		header: regexp.MustCompile(`^(?:\d+/(\d+) nodes are (?:un)?available|all nodes are unavailable|` +
			`(?:PodSchedulingErrors: )?(?:Resources were not found for pod \S+ due to: )?no nodes with enough resources were found)(?::\s*|$)`),
		counted:     regexp.MustCompile(`(?s)^(\d{1,9}) (.+)$`),
		nextCounted: regexp.MustCompile(`[,.]\s+(\d{1,9}) `),
		oldHeader:   regexp.MustCompile(`^(?:No nodes are available that match all of the (?:following )?predicates|(?s:.*)fit failure summary on nodes ):+\s*`),
		oldClause:   regexp.MustCompile(`(?s)^(.+?) \((\d{1,9})\)(?:, |$)`),
		wrapper: regexp.MustCompile(`^(?:(?:error while )?running (?:\w+ plugin "\w+"|"\w+" \w+ plugin(?: for pod "[^"]*")?): |` +
			`plugin \S+ predicates failed:? |SchedulerPredicates failed due to |PodSchedulingErrors: |` +
			`(?:node)?volumelimits: |pod "[^"]*" rejected(?: while waiting)?(?: at| by "\w+" at) \w+: )`),
		repeated: regexp.MustCompile(`(?: \(repeated \d+ times\)|, which is unexpected)$`),
	}
})

// clause is one reason in a message.
type clause struct {
	Cause
	rank rank
	// text is the scheduler's own words, without the count.
	text string
}

// Parse returns the causes in a scheduler's message, or nil if it is blank.
//
// Text that is not understood becomes the cause [Other]. Clauses with the same
// code and detail are merged, and their counts added. The first cause is the main
// one: what stopped the pod on the nodes that it could have used. So in "1
// Insufficient cpu, 200 node(s) had untolerated taint(s)" it is the cpu.
func Parse(message string) []Cause { return causesIn(parse(message)) }

func causesIn(clauses []clause) []Cause {
	var causes []Cause
	for _, c := range clauses {
		causes = append(causes, c.Cause)
	}
	return causes
}

func parse(message string) []clause {
	message = strings.ReplaceAll(strings.TrimSpace(message), "’", "'") // A dump may have been through a word processor.
	if message == "" {
		return nil
	}
	g := theGrammar()
	body := message
	if at := g.suffix.FindStringIndex(body); at != nil {
		body = body[:at[0]]
	}
	var clauses []clause
	start := 0
	for _, at := range g.nested.FindAllStringSubmatchIndex(body, -1) {
		clauses = append(clauses, g.clauses(body[start:at[0]])...)
		if start = at[1]; at[2] >= 0 {
			start = at[2]
		}
	}
	clauses = append(clauses, g.clauses(body[start:])...)
	if len(clauses) == 0 {
		return []clause{{Cause{Code: Other, Detail: message}, unknown, message}}
	}
	clauses = merge(clauses)
	slices.SortStableFunc(clauses, func(a, b clause) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.Nodes, a.Nodes))
	})
	return clauses
}

func (g *grammar) clauses(text string) []clause {
	text = tidy(text)
	if at := g.oldHeader.FindStringIndex(text); at != nil {
		return g.oldList(text[at[1]:])
	}
	if match := g.header.FindStringSubmatch(text); match != nil {
		if text = text[len(match[0]):]; g.counted.MatchString(text) {
			return promoteUniversal(g.countedList(text), match[1])
		}
	}
	if text == "" {
		return nil
	}
	return []clause{g.classify(text, 0)}
}

// promoteUniversal puts first a reason that rules out every node. Some schedulers,
// such as 1.25, also report what else is wrong with each: that a node is full is
// beside the point if the pod could not have used it.
func promoteUniversal(clauses []clause, total string) []clause {
	for i, c := range clauses {
		if c.rank > heading && strconv.Itoa(c.Nodes) == total {
			clauses[i].rank = wholePod
		}
	}
	return clauses
}

// countedList splits only in front of a count, since commas occur within clauses.
func (g *grammar) countedList(text string) []clause {
	var clauses []clause
	start := 0
	add := func(end int) {
		count, reason, _ := strings.Cut(text[start:end], " ")
		nodes, _ := strconv.Atoi(count)
		clauses = append(clauses, g.classify(reason, nodes))
	}
	for _, at := range g.nextCounted.FindAllStringSubmatchIndex(text, -1) {
		add(at[0])
		start = at[2]
	}
	add(len(text))
	return clauses
}

func (g *grammar) oldList(text string) []clause {
	var clauses []clause
	for text != "" {
		match := g.oldClause.FindStringSubmatch(text)
		if match == nil {
			return append(clauses, g.classify(text, 0))
		}
		nodes, _ := strconv.Atoi(match[2])
		clauses = append(clauses, g.classify(match[1], nodes))
		text = text[len(match[0]):]
	}
	return clauses
}

// classify names one reason. A known reason may be followed by a sentence from
// some PostFilter plugin, so the first sentence is tried as well as the whole.
func (g *grammar) classify(text string, nodes int) clause {
	text = tidy(text)
	sentence, _, _ := strings.Cut(text, ". ")
	for _, proposal := range []string{sentence, text} {
		if c, ok := recognise(g.unwrap(proposal)); ok {
			c.Nodes = nodes
			return c
		}
	}
	return clause{Cause{Other, nodes, text}, unknown, text}
}

func (g *grammar) unwrap(text string) string {
	text = tidy(text)
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") { // A list of errors.
		text = text[1 : len(text)-1]
	}
	return g.repeated.ReplaceAllString(g.wrapper.ReplaceAllString(text, ""), "")
}

func tidy(text string) string { return strings.TrimRight(strings.TrimSpace(text), "., \n") }

func merge(clauses []clause) []clause {
	index := make(map[Cause]int, len(clauses))
	merged := clauses[:0]
	for _, c := range clauses {
		key := Cause{Code: c.Code, Detail: c.Detail}
		if i, seen := index[key]; seen {
			merged[i].Nodes += c.Nodes
			merged[i].rank = min(merged[i].rank, c.rank)
			continue
		}
		index[key] = len(merged)
		merged = append(merged, c)
	}
	return merged
}
