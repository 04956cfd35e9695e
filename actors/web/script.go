package web

import (
	"database/sql"
	"maps"
	"slices"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
	"github.com/leatdb/leat/readers/statement"
)

// script is the statements of one request. Its answer is held back until something is stored or the buffer is full, so
// that until then a failure, such as a conflict at COMMIT, can still have its HTTP status.
type script struct {
	x      *exchange
	text   string
	steps  []step
	live   bool // its one statement is a live query
	framed bool

	out      *lineOutlet
	answered bool // the status has been sent
	began    bool // the transaction that is open is its own, and so must end with it
}

// step is one statement.
type step struct {
	statement.Range
	params []any
	parsed statement.Statement
}

// scriptOf parses all the statements, so that none runs if another is misspelt.
func (x *exchange) scriptOf(request *messages.Live, framed bool) (*script, error) {
	ranges, err := statement.Ranges(request.SQL)
	if err != nil {
		return nil, err
	}
	s := &script{x: x, text: request.SQL, framed: framed || len(ranges) > 1}
	s.out = &lineOutlet{x: x, lazyWriter: lazyWriter{to: s}}
	if len(ranges) <= 1 {
		s.steps = []step{{Range: statement.Range{End: len(s.text)}, params: request.Params}}
	} else if s.steps, err = shareParameters(s.text, ranges, request.Params); err != nil {
		return nil, err
	}
	for i := range s.steps {
		if err := s.parse(&s.steps[i]); err != nil {
			return nil, s.place(err, i)
		}
	}
	return s, nil
}

func (s *script) parse(one *step) (err error) {
	one.parsed, err = statement.Parse(s.text[one.Start:one.End])
	_, s.live = one.parsed.(statement.Live)
	switch {
	case err != nil || !s.live:
		return err
	case s.x.within != nil:
		return statement.ErrLiveWithin
	case len(s.steps) > 1:
		return messages.ErrInvalid.Errorf("a STREAM query does not end, and so needs a request of its own")
	}
	return nil
}

// shareParameters gives each of several statements the parameters that it names.
func shareParameters(text string, ranges []statement.Range, params []any) ([]step, error) {
	if len(params) > 0 {
		if _, named := params[0].(sql.NamedArg); !named {
			return nil, messages.ErrInvalid.Errorf(
				`several statements share their parameters by name: write $name, and make "params" an object`)
		}
	}
	values := statement.Parameters(params)
	unused := maps.Clone(values)
	steps := make([]step, len(ranges))
	for i, at := range ranges {
		steps[i].Range = at
		given := map[string]bool{}
		for _, use := range statement.Uses(text[at.Start:at.End]) {
			value, found := values[use.Name]
			if !found {
				refusal := messages.ErrInvalid.Errorf("no value was given for the parameter $%s", use.Name)
				return nil, inPart(refusal, "statement", i, len(ranges))
			}
			if !given[use.Name] {
				steps[i].params = append(steps[i].params, sql.Named(use.Name, value))
			}
			given[use.Name] = true
			delete(unused, use.Name)
		}
	}
	if len(unused) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(unused)))
		return nil, messages.ErrInvalid.Errorf("no statement has the parameter $%.100s", first)
	}
	return steps, nil
}

// place says where in the script the error of a statement is.
func (s *script) place(err error, i int) error {
	_, err = statement.Relocate(err, s.text, s.steps[i].Start)
	return inPart(err, "statement", i, len(s.steps))
}

// run stops at the first statement that fails.
func (s *script) run() error {
	defer func() {
		if s.began {
			s.x.leaveTransaction()
		}
	}()
	for i, one := range s.steps {
		result, err := s.runOne(one)
		if err != nil {
			return s.place(err, i)
		}
		more := i < len(s.steps)-1
		if !more && s.began {
			return statement.ErrLeftOpen
		}
		if s.framed || !result.hadRows {
			err = s.out.send(nil, lineOf(s.x, doneLine{Op: "done", Receipt: result.receipt, More: more}))
		}
		if err == nil && more && result.stored {
			err = s.out.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// result is what came of a statement.
type result struct {
	hadRows bool
	stored  bool // it may have changed the store
	receipt *jsonlines.Receipt
}

func (s *script) runOne(one step) (r result, _ error) {
	x := s.x
	ctx, writesRows := x.lasting, false
	r.stored = x.within == nil
	switch parsed := one.parsed.(type) {
	case statement.Control:
		return s.control(parsed, len(one.params))
	case statement.Query, statement.Explain, statement.ExplainLive,
		statement.ShowTables, statement.Describe, statement.DescribeQuery:
		ctx, r.stored = x.ctx, false
	case statement.Insert, statement.Revise, statement.CreateAs, statement.Erase:
		writesRows = true
	}
	request := &messages.Query{SQL: s.text[one.Start:one.End], Params: one.params, Snapshot: x.snapshot()}
	replies := blocking.Begin(ctx, x.sender(), request)
	defer replies.Close()
	reply, err := replies.Next()
	if page, hasRows := reply.(*messages.Page); hasRows {
		r.hadRows = true
		reply, err = x.sendResult(s.out, page.Rows, replies, s.framed)
	}
	if err != nil {
		return r, explain(ctx, err)
	}
	if done, ok := reply.(*messages.Done); ok && writesRows {
		r.receipt = new(jsonlines.ReceiptOf(done.Receipt))
	}
	return r, nil
}

func (s *script) control(control statement.Control, params int) (r result, err error) {
	x := s.x
	if err := control.Check(x.within != nil, params); err != nil {
		return r, err
	}
	switch control {
	case statement.Begin:
		x.within, err = blocking.BeginTransaction(x.lasting, x.store)
	case statement.Commit:
		var receipt messages.Receipt
		receipt, err = blocking.Transact(x.lasting, x.within, new(messages.Transact))
		r = result{stored: true, receipt: new(jsonlines.ReceiptOf(receipt))}
		x.leaveTransaction()
	case statement.Rollback:
		x.leaveTransaction()
	}
	s.began = x.within != nil
	if err != nil {
		return r, explain(x.lasting, err)
	}
	return r, nil
}

// Write sends a part of the answer, after the status if it is the first.
func (s *script) Write(p []byte) (int, error) {
	s.answer()
	return s.x.Write(p)
}

func (s *script) answer() {
	if !s.answered {
		s.answered = true
		s.x.headLines(linesType)
	}
}

// finish ends the answer. It returns the script's error if that can still be the whole answer.
func (s *script) finish(err error) error {
	if err != nil && !s.answered {
		return err
	}
	s.answer()
	s.out.finish(err)
	if err != nil && !s.framed {
		// The error line looks like one more row, so only a broken answer shows that the result is not whole.
		s.x.writing.giveUp()
	}
	return nil
}
