package leat_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/leatdb/leat"
)

func ExampleNamed() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()

	logs := or(leat.Declare[LogLine](ctx, db, "logs"))
	or(logs.Append(ctx, []LogLine{{"s7", 1, "hello"}}))
	or(logs.Append(ctx, []LogLine{{"s7", 2, "goodbye"}}))

	// Each run could be another process. The first stops before it acknowledges "goodbye".
	for run := 1; run <= 2; run++ {
		for commit, err := range logs.Subscribe(ctx, leat.Named("printer"), leat.FromStart()) {
			if or(commit, err).Marker == leat.CaughtUp {
				break
			}
			fmt.Println("run", run, commit.Changes)
			if run == 1 && commit.Last == 2 {
				break
			}
			if err := db.Ack(ctx, "printer", commit.Cursor); err != nil {
				log.Print(err)
			}
		}
		fmt.Println("lag", or(db.Describe(ctx, "printer")).Derived.Lag)
	}
	// Output:
	// run 1 [{1 insert {s7 1 hello} <nil>}]
	// run 1 [{2 insert {s7 2 goodbye} <nil>}]
	// lag 1
	// run 2 [{2 insert {s7 2 goodbye} <nil>}]
	// lag 0
}

func ExampleDeclareTransform() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()

	logs := or(leat.Declare[LogLine](ctx, db, "logs"))
	or(logs.Append(ctx, []LogLine{{"s7", 1, "disk full"}}))

	type Word struct{ SessionID, Word string }
	split := func(line leat.Change[LogLine]) (words []Word, _ error) {
		for word := range strings.FieldsSeq(line.Row.Body) {
			words = append(words, Word{line.Row.SessionID, word})
		}
		return words, nil
	}
	err := leat.DeclareTransform(ctx, db, "split", "logs", "words", split)
	fmt.Println(err)

	or(logs.Append(ctx, []LogLine{{"s8", 1, "retrying"}}))
	fmt.Println(leat.Collect[Word](or(db.Scan(ctx, "words")))) // waits for the transform
	// Output:
	// <nil>
	// [{s7 disk} {s7 full} {s8 retrying}] <nil>
}

func ExampleDeclareTableTransform() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()

	logs := or(leat.Declare[LogLine](ctx, db, "logs"))
	or(logs.Append(ctx, []LogLine{{"s7", 1, "hello"}, {"s8", 1, "hello"}, {"s7", 2, "goodbye"}}))

	type Session struct {
		ID   string `leat:",primary"`
		Said string
	}
	track := func(line leat.Change[LogLine], open *leat.Edits[Session]) error {
		if line.Row.Body == "goodbye" {
			open.Delete(line.Row.SessionID)
		} else {
			open.Upsert(Session{line.Row.SessionID, line.Row.Body})
		}
		return nil
	}
	err := leat.DeclareTableTransform(ctx, db, "track", "logs", "open_sessions", track)
	fmt.Println(err)

	fmt.Println(leat.Collect[Session](or(db.Scan(ctx, "open_sessions"))))
	// Output:
	// <nil>
	// [{s8 hello}] <nil>
}
