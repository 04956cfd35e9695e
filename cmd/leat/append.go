package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/cmd/leat/internal/progress"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/files"
)

// producerBatch is the rows in a producer's commit if --batch does not say. It must never
// change: a run is safe to repeat only while it cuts its input where the first run did.
const producerBatch = 1000

// appender is one run of append.
type appender struct {
	name         string
	batch        int
	skipExisting bool
	producer     string
	reading      files.Options
	rejects      rejects
	guarded      bool   // --if-seq was given
	ifSeq        uint64 // the relation's last sequence number, as the next commit expects it
	schedule     schedule

	relation messages.Definition
	commits  uint64
	rows     int
	remarks  []string
	lastLine int64 // of the last commit
	rerun    rerun // with a producer
}

func (a *app) appendCommand() *cobra.Command {
	var w appender
	command := &cobra.Command{
		Use:   "append NAME [FILE]",
		Short: "Append JSON or CSV, and print a receipt for each commit once it is durable",
		Example: `  echo '{"session_id":"s7","line_number":1,"body":"hello"}' | leat append logs
  leat append logs monday.jsonl --producer monday
  leat append reminders lamp.json --at 2027-01-02T09:00:00Z --timer 'lamp for ann'`,
		Args: arguments(1, 2),
	}
	flags := command.Flags()
	flags.IntVar(&w.batch, "batch", 0,
		"commit `N` rows at a time; the default is what has arrived, or 1000 with --producer")
	flags.BoolVar(&w.skipExisting, "skip-existing", false,
		"leave out rows whose identity or primary key is already stored")
	flags.StringVar(&w.producer, "producer", "",
		"a `name` for this input, which makes it safe to run the same command again")
	flags.Uint64Var(&w.ifSeq, "if-seq", 0,
		"write only if the relation's last sequence number is `N`, and nothing else writes in between")
	flags.StringSliceVar(&w.reading.Text, "text", nil,
		"the TEXT `columns` that take JSON arrays and objects as they are typed, separated by commas")
	w.schedule.declare(flags)
	w.rejects.declare(command)
	addFileFlags(command, &w.reading)
	command.RunE = a.runE(func(ctx context.Context, args []string) (err error) {
		switch {
		case flags.Changed("batch") && w.batch < 1:
			return usagef("--batch must be at least 1")
		case flags.Changed("producer") && w.producer == "":
			return usagef("--producer is empty")
		}
		if err := w.schedule.check(flags.Changed); err != nil {
			return err
		}
		w.name = args[0]
		w.guarded = flags.Changed("if-seq")
		path := "-"
		if len(args) > 1 {
			path = args[1]
		}
		input, err := files.OpenInput(ctx, path, a.stdin)
		if err != nil {
			return err
		}
		defer input.Close()
		if err := w.rejects.open(&w.reading); err != nil {
			return err
		}
		defer func() { w.rejects.close(err, a.tell) }()
		meter := progress.New(a.stderr)
		if path != "-" || !isTerminal(a.stdin) {
			meter.Step("appending", progress.Bytes, input.Size())
		}
		w.reading.OnRead = meter.Add
		err = a.withStore(ctx, func(db *leat.DB) error { return w.run(ctx, db, input, meter.Beside(a.stdout)) })
		meter.Close()
		if err != nil {
			return err
		}
		a.remark(w.remarks)
		for _, line := range w.schedule.report(w.rows, a.throughServer()) {
			a.tell("-- " + line)
		}
		return nil
	})
	return command
}

func (w *appender) run(ctx context.Context, db *leat.DB, input *files.Input, receipts io.Writer) error {
	relation, err := db.Describe(ctx, w.name)
	if err != nil {
		return err
	}
	schema, err := messages.NewSchema(relation.Columns...)
	if err != nil {
		return err
	}
	w.relation = relation.Definition
	if w.producer != "" {
		if w.rerun.stored, _, err = db.Mark(ctx, w.name, w.producer); err != nil {
			return err
		}
	}
	batching := files.Batching{Rows: w.batch, Whole: w.batch > 0}
	if w.batch == 0 && w.producer != "" {
		batching.Rows = producerBatch
	}
	if w.schedule.given {
		batching.Rows = math.MaxInt
	}
	feed := files.NewFeed(input, schema, w.reading, batching)
	for ctx.Err() == nil {
		part, err := feed.Next()
		if err == nil && w.schedule.given {
			err = checkEnded(feed)
		}
		err = cmp.Or(w.rejects.sync(), err)
		if errors.Is(err, io.EOF) {
			w.remarks = feed.Remarks()
			return w.finish(relation)
		}
		if err == nil {
			err = w.commit(ctx, db, part, receipts)
		}
		if err != nil && w.commits > w.rerun.unconfirmed {
			return amend(err, " (lines up to %d are stored; rows: %d)", w.lastLine, w.rows)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (w *appender) commit(ctx context.Context, db *leat.DB, part files.Part, receipts io.Writer) error {
	options := []leat.WriteOption{onExisting(w.relation, w.skipExisting)}
	if w.schedule.given {
		options = append(options, leat.At(w.schedule.due), leat.Timer(w.schedule.timer))
	}
	if w.guarded {
		options = append(options, leat.IfSeq(w.ifSeq))
	}
	if w.producer != "" {
		options = append(options, leat.Producer(w.producer, w.commits+1), leat.PrecededBy(w.rerun.digest()))
		w.rerun.add(part.Rows)
	}
	if w.rerun.tooOld(w.commits + 1) {
		w.rerun.unconfirmed++
		w.count(part)
		return nil
	}
	// Ctrl-C waits for the commit in flight, so that the receipts tell exactly what is stored.
	receipt, err := db.Append(context.WithoutCancel(ctx), w.name, part.Rows, options...)
	if err != nil {
		return w.explain(err, part)
	}
	w.count(part)
	w.schedule.repeated = receipt.Duplicate
	if receipt.Last > 0 {
		w.ifSeq = receipt.Last
	}
	for ; w.rerun.unconfirmed > 0; w.rerun.unconfirmed-- {
		if err := printReceipt(receipts, leat.Receipt{Duplicate: true}); err != nil {
			return err
		}
	}
	return printReceipt(receipts, receipt)
}

func (w *appender) count(part files.Part) {
	w.commits++
	w.rows += part.Rows.Len()
	w.lastLine = part.LastLine
}

func printReceipt(to io.Writer, receipt leat.Receipt) error {
	if err := output.Receipt(to, receipt); err != nil {
		// The cause is not wrapped, since a closed pipe would then count as success although input is left unread.
		return messages.ErrUnavailable.Errorf("cannot print a receipt: %s", err.Error())
	}
	return nil
}

// onExisting says what append and ingest do with a row that is there already.
func onExisting(relation messages.Definition, skip bool) leat.WriteOption {
	switch {
	case skip:
		return leat.SkipExisting()
	case len(relation.PrimaryKey) > 0:
		return leat.As(messages.UpsertRows)
	}
	return leat.As(messages.InsertRows)
}

// explain says which lines the store refused.
func (w *appender) explain(err error, part files.Part) error {
	refusal := *messages.ErrUnavailable.Wrap(err)
	lines := fmt.Sprintf("lines %d to %d: ", part.FirstLine, part.LastLine)
	if part.FirstLine == part.LastLine {
		lines = fmt.Sprintf("line %d: ", part.FirstLine)
	}
	refusal.Message = lines + refusal.Message
	if w.producer != "" && !w.guarded && refusal.Code == messages.ErrConflict {
		refusal.Message += "; a producer's name stands for one input and one --batch"
	}
	return &refusal
}

// finish checks --if-seq if no commit has. It also refuses an input that ended before any of its commits
// could be compared with the earlier run's, since nothing shows that such an input is a repeat.
func (w *appender) finish(relation leat.Relation) error {
	if w.guarded && !w.schedule.given && w.commits == 0 && relation.Last != w.ifSeq {
		return messages.ErrConflict.Errorf("the last sequence number of %q is %d, not %d",
			relation.Name, relation.Last, w.ifSeq)
	}
	if w.rerun.unconfirmed == 0 {
		return nil
	}
	return messages.ErrConflict.Errorf(
		"nothing was written: producer %q has made many more commits than the %d in this input, "+
			"so this is another input: give it a producer name of its own", w.producer, w.commits)
}
