package statement

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

// subscription reads what follows the name in CREATE SUBSCRIPTION.
func (p *parser) subscription(name string, ifAbsent bool) *messages.CreateSubscription {
	p.expect("ON")
	r := &messages.CreateSubscription{Name: name, IfAbsent: ifAbsent, Relation: messages.Target{Name: p.relationName()}}
	if p.take("WHERE") {
		r.Filters = p.conditions()
		if p.token.kind != endToken && !p.is("WITH") {
			p.refuseCondition()
		}
	}
	p.options(func() { p.subscriptionOption(&r.Options) })
	return r
}

// options reads WITH and its list, if they come next.
func (p *parser) options(option func()) {
	if !p.take("WITH") {
		return
	}
	var given []string
	p.list(func() {
		if slices.Contains(given, p.keyword()) {
			p.invalid("the option %s is given twice", p.spelling())
		}
		given = append(given, p.keyword())
		option()
	})
}

func (p *parser) subscriptionOption(o *messages.SubscriptionOptions) {
	switch {
	case p.take("SHARED", "=", "FALSE"):
	case p.take("SHARED", "=", "TRUE"), p.take("SHARED"):
		o.Shared = true
	case p.take("HOLDS_HISTORY", "=", "FALSE"):
		o.HoldsNoHistory = true
	case p.take("HOLDS_HISTORY", "=", "TRUE"), p.take("HOLDS_HISTORY"):
	case p.take("START", "="):
		o.Start = p.start()
	case p.take("ACK_WAIT", "="):
		o.AckWait = p.duration()
	case p.take("RETRY_AFTER", "="):
		o.RetryAfter = p.duration()
	case p.take("MAX_ATTEMPTS", "="):
		attempts, err := strconv.ParseInt(p.spelling(), 10, 32)
		if err != nil || attempts == 0 {
			p.expected("a number of attempts above 0")
		}
		p.advance()
		o.MaxAttempts = int(attempts)
	default:
		p.expected("shared, start, holds_history, ack_wait, max_attempts or retry_after, with = and a value")
	}
}

func (p *parser) start() (start messages.Start) {
	text, isText := p.plainString()
	if !isText {
		text = p.spelling()
	}
	seq, seqErr := strconv.ParseUint(text, 10, 64)
	at, timeErr := time.Parse(time.RFC3339Nano, text)
	switch {
	case strings.EqualFold(text, "now"):
	case strings.EqualFold(text, "first"), seqErr == nil && seq == 0, timeErr == nil && at.IsZero():
		start.Beginning = true
	case seqErr == nil:
		start.Seq = seq
	case timeErr == nil:
		start.Time = at
	default:
		p.expected("'first', 'now', a sequence number or a time such as '2026-01-02T03:04:05Z'")
	}
	p.advance()
	return start
}

func (p *parser) duration() time.Duration {
	text, _ := p.plainString()
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		p.expected("a time above 0, such as '500ms', '30s' or '1h30m'")
	}
	p.advance()
	return d
}

// plainString returns the value of the current token, if that is a string in single quotes.
func (p *parser) plainString() (string, bool) {
	text := p.spelling()
	if p.token.kind != stringToken || text[0] != '\'' {
		return "", false
	}
	return strings.ReplaceAll(text[1:len(text)-1], "''", "'"), true
}

// conditions reads a WHERE that is exactly some filters.
func (p *parser) conditions() (filters []messages.Filter) {
	depth := 0 // with only AND between them, parentheses change nothing
	for more := true; more; more = p.take("AND") {
		for p.take("(") {
			depth++
		}
		filters = append(filters, p.condition()...)
		for depth > 0 && p.take(")") {
			depth--
		}
	}
	if depth > 0 {
		p.refuseCondition()
	}
	return filters
}

// comparisons are tried in order, so each comes before any that it starts with.
var comparisons = []struct {
	symbols  []string
	operator messages.Operator
}{
	{[]string{"=", "="}, messages.Equal}, {[]string{"="}, messages.Equal},
	{[]string{"!", "="}, messages.NotEqual}, {[]string{"<", ">"}, messages.NotEqual},
	{[]string{"<", "="}, messages.LessOrEqual}, {[]string{"<"}, messages.Less},
	{[]string{">", "="}, messages.GreaterOrEqual}, {[]string{">"}, messages.Greater},
}

func (p *parser) condition() (filters []messages.Filter) {
	negated := p.take("NOT")
	if kind := p.token.kind; kind != quotedToken && (kind != wordToken || isDigit(p.spelling()[0])) {
		p.refuseCondition()
	}
	column := p.name("the name of a column")
	add := func(operator messages.Operator, values ...any) {
		filters = append(filters, messages.Filter{Column: column, Operator: operator, Values: values})
	}
	switch {
	case negated, p.token.kind == endToken, p.is("AND", "WITH", ")"):
		add(messages.Equal, !negated)
	case p.take("IS", "TRUE"):
		add(messages.Equal, true)
	case p.take("IS", "FALSE"):
		add(messages.Equal, false)
	case p.take("IS", "NULL"):
		add(messages.IsNull)
	case p.take("IS", "NOT", "NULL"):
		add(messages.IsNotNull)
	case p.take("IN"):
		var values []any
		p.list(func() { values = append(values, p.constant()) })
		add(messages.In, values...)
	case p.take("NOT", "IN"):
		p.list(func() { add(messages.NotEqual, p.constant()) })
	case p.take("BETWEEN"):
		add(messages.GreaterOrEqual, p.constant())
		p.expect("AND")
		add(messages.LessOrEqual, p.constant())
	default:
		for _, c := range comparisons {
			if p.take(c.symbols...) {
				add(c.operator, p.constant())
				return filters
			}
		}
		p.refuseCondition()
	}
	return filters
}

// constant reads a bool, a [messages.Literal] or a json.Number.
func (p *parser) constant() any {
	if text, isText := p.plainString(); isText {
		p.advance()
		return messages.Literal(text)
	}
	if isTrue := p.is("TRUE"); p.take("TRUE") || p.take("FALSE") {
		return isTrue
	}
	number := ""
	if p.take("-") {
		number = "-"
	}
	number += p.spelling()
	if p.token.kind != wordToken || !isDigit(p.spelling()[0]) || !json.Valid([]byte(number)) {
		p.refuseCondition()
	}
	p.advance()
	return json.Number(number)
}

func (p *parser) refuseCondition() {
	if p.token.kind == endToken {
		p.expected("more of the condition")
	}
	p.fail(messages.ErrUnsupported.Errorf("a subscription's WHERE cannot have %.40q at %s: it compares columns with "+
		"plain strings, numbers and booleans, or lists of those after IN, joined by AND; "+
		"for more, subscribe to a materialized view or a transform that has the condition",
		p.spelling(), Place(p.text, p.token.start)))
}

// alterSubscription reads what follows the name in ALTER SUBSCRIPTION.
func (p *parser) alterSubscription() messages.Alteration {
	if p.take("RETRY", "PARKED") {
		return messages.RetryParked{}
	}
	if !p.take("RESET") {
		p.expected("RESET TO or RETRY PARKED")
	}
	p.expect("TO")
	seq, err := strconv.ParseUint(p.spelling(), 10, 64)
	if err != nil {
		p.expected("a sequence number")
	}
	p.advance()
	return messages.ResetTo{Seq: seq}
}
