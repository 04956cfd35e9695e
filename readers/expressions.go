//go:build cgo

package readers

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

// One query evaluates up to this many expressions and bytes of text. That spreads the fixed
// cost of a query, and keeps its parse tree small.
const (
	expressionsPerQuery = 128
	bytesPerQuery       = 32 << 10
)

// firstBatch returns how many of some expressions go in one query, which is at least one.
func firstBatch(expressions []listed) int {
	bytes := 0
	for i, v := range expressions {
		bytes += v.End - v.Start
		if i == expressionsPerQuery || i > 0 && bytes > bytesPerQuery {
			return i
		}
	}
	return len(expressions)
}

// evaluation is a query whose one row is some of the expressions of a VALUES list.
type evaluation struct {
	rewrite.Text
	values  []listed
	origins []assign.Origin
}

// evaluate fills the cells of the list's expressions.
func (l *listing) evaluate(ctx context.Context) error {
	if len(l.expressions) == 0 && l.list.With.Kind != statement.ExpressionValue {
		return nil
	}
	session, err := l.engine.newSession(l.statement)
	if err != nil {
		return err
	}
	defer session.Close()
	if len(l.expressions) == 0 { // the WITH clause is unused, but must still be valid
		_, err := l.prepare(ctx, session, nil)
		return err
	}
	// All the queries are prepared first. That copies the relations that they read, and the
	// transaction below would not see a copy that was made after it began.
	var queries []evaluation
	for rest := l.expressions; len(rest) > 0; {
		some := rest[:firstBatch(rest)]
		rest = rest[len(some):]
		query, err := l.prepare(ctx, session, some)
		if err != nil {
			return l.findFault(ctx, session, some, err)
		}
		queries = append(queries, query)
	}
	var running evaluation
	err = session.AtOneTime(ctx, func() error {
		for _, running = range queries {
			if err := l.run(ctx, session, running); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return session.orDamage(ctx, l.findFault(ctx, session, running.values, err))
	}
	return nil
}

// prepare rewrites the query for some values. Their parameters are numbered afresh.
func (l *listing) prepare(ctx context.Context, session *session, values []listed) (query evaluation, err error) {
	var text strings.Builder
	s := l.statement
	s.Params = nil
	numbers := map[string]string{}
	write := func(v statement.Value) {
		for _, use := range v.Uses {
			if numbers[use.Name] == "" {
				s.Params = append(s.Params, l.params[use.Name])
				numbers[use.Name] = " $" + strconv.Itoa(len(s.Params)) + " "
			}
			text.WriteString(s.Text[v.Start:use.Start] + numbers[use.Name])
			v.Start = use.End
		}
		text.WriteString(s.Text[v.Start:v.End])
	}
	write(l.list.With)
	text.WriteString(" VALUES (")
	for _, v := range values {
		write(v.Value)
		text.WriteString(", ")
	}
	s.Text = text.String() + "true)" // one more value, so that each of theirs ends in a comma
	if err := session.rewrite(ctx, s, statement.Query{Range: statement.Range{End: len(s.Text)}}); err != nil {
		return query, err
	}
	query.values = values
	query.Text, query.origins, err = session.query.Assignments(ctx)
	return query, err
}

// run evaluates a query, unless the origins alone give all its values, and fills their cells.
func (l *listing) run(ctx context.Context, session *session, query evaluation) error {
	results := make([]value, len(query.origins))
	if slices.ContainsFunc(query.origins, func(o assign.Origin) bool { return !o.Known() }) {
		row, err := session.All(ctx, query.SQL, query.Params)
		if err != nil {
			return err
		}
		if row.Len() != 1 || row.Schema().Len() != len(query.values)+1 {
			return errNotOneValue
		}
		cells := make([][]byte, len(results))
		row.Cells(0, cells)
		for i, cell := range cells {
			results[i] = value{row.Schema().Column(i).Type, cell}
		}
	}
	for i, v := range query.values {
		to := l.columns.Column(v.at % l.columns.Len()).Type
		if err := query.origins[i].Check(to, results[i].Type); err != nil {
			return l.locate(err, v.at)
		}
		if err := l.set(v.at, query.origins[i], results[i]); err != nil {
			return err
		}
	}
	return nil
}

var errNotOneValue = messages.ErrInvalid.Errorf("an expression must give one value for its column")

// localParameter matches the start of an error that names a parameter by the number that
// [listing.prepare] gave it, which is not the user's.
var localParameter = regexp.MustCompile(`^parameter \$\d+: `)

// findFault finds which of some values is behind a failure, which DuckDB does not say, by trying each alone.
func (l *listing) findFault(ctx context.Context, session *session, values []listed, failure error) error {
	refusal, coded := errors.AsType[*messages.Error](failure)
	if !coded || refusal.Code != messages.ErrInvalid || refusal.Row > 0 {
		return failure
	}
	for i, v := range values {
		query, err := l.prepare(ctx, session, values[i:i+1])
		if err == nil {
			err = l.run(ctx, session, query)
		}
		refusal, coded := errors.AsType[*messages.Error](err)
		switch {
		case err == nil:
		case !coded:
			return err
		case errorPosition.MatchString(refusal.Message):
			return cmp.Or(l.syntaxError(ctx, session, v), withoutPosition(refusal))
		default:
			return l.locate(reworded(refusal, localParameter.ReplaceAllString(refusal.Message, "")), v.at)
		}
	}
	return failure
}

// syntaxError returns the error that DuckDB finds in a value, with its position in the user's statement.
// The values before it are blanked, since parsing a long list takes too much memory.
func (l *listing) syntaxError(ctx context.Context, session *session, v listed) error {
	text := l.statement.Text
	first := l.list.Start() + len("(")
	blanks := strings.Map(func(r rune) rune {
		if r == '\n' {
			return r
		}
		return ' '
	}, text[first:v.Start])
	return rewrite.CheckSyntax(ctx, session, text[:first]+blanks+text[v.Start:v.End]+")")
}
