package web

import (
	"sync"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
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
	s, err := x.scriptOf(request, framed)
	if err != nil {
		return err
	}
	if !x.queries.TryAcquire(1) {
		return messages.ErrOverloaded.Errorf("the server is running its limit of %d queries: try again later",
			x.limits.Queries)
	}
	release := sync.OnceFunc(func() { x.queries.Release(1) })
	defer release()

	if s.live {
		return x.followQuery(request, follow, release)
	}
	if request.After != "" {
		return messages.ErrInvalid.Errorf("only a STREAM statement takes a cursor")
	}
	err = s.run()
	release() // The client may send its next statement as soon as it hears the end of this one.
	return s.finish(err)
}

type doneLine struct {
	Op      string             `json:"op"`
	Receipt *jsonlines.Receipt `json:"receipt,omitempty"`
	More    bool               `json:"more,omitempty"` // another statement's answer follows
}

// sendResult sends a query's first page of rows and all that follow it. It returns the final reply.
func (x *exchange) sendResult(
	out *lineOutlet, rows *messages.Batch, rest *blocking.Replies, framed bool,
) (final messages.Reply, err error) {
	var line []byte
	before, after := "", "\n"
	if framed {
		before, after = `{"op":"row","row":`, "}\n"
		schema := &messages.Commit{Marker: messages.SchemaMarker, Schema: rows.Schema()}
		if line, err = x.speller.Append(nil, schema); err != nil {
			return nil, err
		}
		_ = out.send(nil, line) // A later send reports any error.
	}
	for {
		if rows, err = x.speller.Rows(rows); err != nil {
			return nil, err
		}
		for i := range rows.Len() {
			line = append(line[:0], before...)
			line = rows.AppendJSON(line, i)
			line = append(line, after...)
			if err := out.send(nil, line); err != nil {
				return nil, err
			}
		}
		reply, err := rest.Next()
		page, more := reply.(*messages.Page)
		if !more {
			return reply, err
		}
		rows = page.Rows
	}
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
