package web

import (
	"context"
	"sync"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

func (x *exchange) runSQL() error {
	framed, follow := x.query.flag("schema", false), x.query.flag("follow", true)
	if x.query.err != nil {
		return x.query.err
	}
	body, err := x.body()
	if err != nil {
		return err
	}
	request, err := statementOf(body)
	x.release(body)
	if err != nil {
		return err
	}
	parsed, err := statement.Parse(request.SQL)
	if err != nil {
		return err
	}
	if !x.queries.TryAcquire(1) {
		return messages.ErrOverloaded.Errorf("the server is running its limit of %d queries: try again later", x.limits.Queries)
	}
	release := sync.OnceFunc(func() { x.queries.Release(1) })
	defer release()

	if _, live := parsed.(statement.Live); live {
		return x.followQuery(request, follow, release)
	} else if request.After != "" {
		return messages.ErrInvalid.Errorf("only a STREAM statement takes a cursor")
	}
	ctx, writesRows := x.lasting, false
	switch parsed.(type) {
	case statement.Query, statement.Explain, statement.ExplainLive, statement.ShowTables, statement.Describe, statement.DescribeQuery:
		ctx = x.ctx
	case statement.Insert, statement.Revise:
		writesRows = true
	}
	rows, err := x.db.Query(ctx, request.SQL, request.Params...)
	if err != nil {
		return explain(ctx, err)
	}
	defer rows.Close()
	out := x.beginLines(linesType)
	if rows.Schema() != nil {
		err = x.sendResult(ctx, out, rows, framed)
	}
	if err == nil && (framed || rows.Schema() == nil) {
		last := doneLine{Op: "done"}
		if writesRows {
			last.Receipt = new(receiptOf(rows.Receipt()))
		}
		err = out.send(nil, lineOf(x, last))
	}
	release() // before the client hears the end, and sends its next statement
	out.finish(err)
	if err != nil && !framed {
		// The error line looks like one more row, so only a broken answer shows that the result is not whole.
		x.writing.giveUp()
	}
	return nil
}

type doneLine struct {
	Op      string   `json:"op"`
	Receipt *receipt `json:"receipt,omitempty"`
}

func (x *exchange) sendResult(ctx context.Context, out *lineOutlet, rows *leat.Rows, framed bool) (err error) {
	var line []byte
	before, after := "", "\n"
	if framed {
		before, after = `{"op":"row","row":`, "}\n"
		if line, err = x.speller.Append(nil, &messages.Commit{Marker: messages.SchemaMarker, Schema: rows.Schema()}); err != nil {
			return err
		}
		_ = out.send(nil, line) // the spool keeps an error
	}
	for page, err := range rows.Batches() {
		if err == nil {
			page, err = x.speller.Rows(page)
		}
		for i := 0; err == nil && i < page.Len(); i++ {
			line = append(page.AppendJSON(append(line[:0], before...), i), after...)
			err = out.send(nil, line)
		}
		if err != nil {
			return explain(ctx, err)
		}
	}
	return nil
}

// followQuery calls caughtUp once the first result, which is what takes the most, has been sent.
func (x *exchange) followQuery(request *messages.Live, follow bool, caughtUp func()) error {
	if err := x.checkFlush(follow); err != nil {
		return err
	}
	f, err := x.open(request)
	if err != nil {
		return err
	}
	defer f.close()
	out := x.beginLines(linesType)
	var lines []byte
	out.finish(f.relay(x.ctx, out, x.limits.heartbeat(), follow, func(piece *messages.Commit) (err error) {
		if piece.Marker == messages.CaughtUp {
			caughtUp()
		}
		if lines, err = x.speller.Append(lines[:0], piece); err != nil {
			return err
		}
		return out.send(piece, lines)
	}))
	return nil
}
