package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/selector"
)

type tailFlags struct {
	from          uint64
	since, cursor string
	name          string
	keys, filters []string
	current       bool
	noFollow      bool
	given         func(flag string) bool
}

func (a *app) tailCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tail NAME...",
		Short: "Print the changes of one relation or several, from now or from earlier, and follow them",
		Example: `  leat tail flights --from 1 --key SEA --no-follow
  leat tail flights --name loader --from 1 --no-follow >> flights.jsonl
  leat tail orders stock --current
  leat tail flights --since 2026-01-02T03:04:05Z --where 'delay>=60' --where 'destination in (LAX,SFO)'`,
		Args: arguments(1, messages.MaxFollowed),
	}
	flags := command.Flags()
	f := tailFlags{given: flags.Changed}
	flags.Uint64Var(&f.from, "from", 0, "start at this sequence `number`")
	flags.StringVar(&f.since, "since", "", "start at the first commit at or after this `time`")
	flags.StringVar(&f.cursor, "cursor", "", "start after this `cursor`")
	flags.BoolVar(&f.current, "current", false, "start with the rows that the tables and views have now")
	flags.StringVar(&f.name, "name", "",
		"keep the place in the store under this `name`, and go on from there; a start counts only when the name is new")
	flags.StringArrayVar(&f.keys, "key", nil,
		"only this routing key: a `value`, or a JSON array for a composite key; repeat for more keys")
	flags.StringArrayVar(&f.filters, "where", nil,
		"only rows that pass this `filter`: =, !=, <, <=, >, >=, in, is null or is not null; repeat to require more")
	flags.BoolVar(&f.noFollow, "no-follow", false, "stop after caught_up")
	command.RunE = a.runE(func(ctx context.Context, args []string) error {
		from, since, cursor := f.given("from"), f.given("since"), f.given("cursor")
		if (from && since) || (cursor && (from || since)) {
			return usagef("give only one of --from, --since and --cursor")
		}
		if f.current && (from || since || cursor) {
			return usagef("--current starts now, so it cannot go with --from, --since or --cursor")
		}
		if f.given("name") && f.name == "" {
			return usagef("--name is empty")
		}
		return a.withStore(ctx, func(db *leat.DB) error { return a.tail(ctx, db, args[0], args[1:], f) })
	})
	return command
}

func (a *app) tail(ctx context.Context, db *leat.DB, name string, also []string, f tailFlags) error {
	relation, err := describeRows(ctx, db, name)
	if err != nil {
		return err
	}
	options, err := f.start()
	if err != nil {
		return err
	}
	for _, text := range f.keys {
		key, err := selector.Key(relation.Definition, text)
		if err != nil {
			return err
		}
		options = append(options, leat.Key(key...))
	}
	for _, text := range f.filters {
		filter, err := selector.Filter(relation.Definition, text)
		if err != nil {
			return hintColumn(err, relation.Definition, text)
		}
		options = append(options, leat.Where(filter.Column, filter.Operator, filter.Values...))
	}
	meter := a.resultMeter()
	defer meter.Close()
	ops := relation.Kind != messages.Stream && relation.Kind != messages.AttributeTable
	printer := output.NewChanges(meter.Beside(a.stdout), a.format, ops)
	changes := &replay{Changes: printer, meter: meter, last: relation.Last}
	if len(also) > 0 {
		options = append(options, leat.Also(also...))
		changes.Changes = output.NewMergedChanges(meter.Beside(a.stdout), a.format)
	}
	if len(also) > 0 || f.current {
		changes.last = 0
	}
	begin := func(ctx context.Context) steps { return db.Subscribe(ctx, name, options...) }
	if f.name == "" {
		return a.follow(ctx, db, changes, f.noFollow, begin)
	}
	options = append(options, leat.Named(f.name))
	following, stop := context.WithCancel(ctx)
	ackThrough := func(cursor leat.Cursor) error { return a.acknowledge(following, db, f.name, cursor) }
	acks := acknowledging(changes, ackThrough)
	err = a.follow(ctx, db, acks, f.noFollow, begin)
	stop()
	if failure := acks.finish(); failure != nil && (err == nil || closedPipe(err)) {
		return failure
	}
	return err
}

// acknowledge stores a place even after Ctrl-C. Until ctx ends it waits for a server, as the subscription does.
func (a *app) acknowledge(ctx context.Context, db *leat.DB, name string, cursor leat.Cursor) error {
	// Without this sync, a power cut could lose lines of an output file that the subscription would never give again.
	if err := syncOutput(a.stdout); err != nil {
		return err
	}
	for {
		err := db.AckThrough(context.WithoutCancel(ctx), name, cursor)
		away := errors.Is(err, leat.ErrUnavailable) || errors.Is(err, leat.ErrOutcomeUnknown)
		if !away || !a.throughServer() || ctx.Err() != nil {
			return err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// start returns where to begin. A zero value would mean "now" to the store, which is not what its flag asks for.
func (f tailFlags) start() ([]leat.ReadOption, error) {
	switch {
	case f.current:
		return []leat.ReadOption{leat.Current()}, nil
	case f.given("from"):
		return []leat.ReadOption{leat.FromSeq(max(f.from, 1))}, nil
	case f.given("since"):
		since, err := selector.Time(f.since)
		return []leat.ReadOption{leat.Since(since)}, err
	case f.given("cursor") && f.cursor == "":
		return nil, errEmptyCursor
	case f.given("cursor"):
		return []leat.ReadOption{leat.After(messages.Cursor(f.cursor))}, nil
	}
	return nil, nil
}
