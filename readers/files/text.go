package files

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/leatdb/leat/messages"
)

// rows is one pass over CSV or JSON.
type rows interface {
	// next moves to a row, or returns [io.EOF]. After errNotArrived it can be called again.
	next() error
	// here is where the row starts.
	here() place
	// add converts the row. It can be called again for the same row.
	add(b *messages.Builder) error
	// refused returns the text of the row that next or add has refused, and moves past it if next has not.
	// It returns nil if the refusal is not of one row whose end is known.
	refused() ([]byte, error)
	// survey reads the rows in place of next, and calls first at each before it looks at its values.
	survey(found *survey, learned *conventions, first func() error) error
	remarks() []string
}

// text is what the passes over one text have learned of it.
type text struct {
	options     Options
	again       *file // to read the text again from its start; nil for a pipe
	mayBeBlank  bool
	surveying   bool
	header      *header // of CSV, once it is found
	conventions *conventions
}

func newText(options Options, again *file) *text {
	options.Limits = options.Limits.OrDefaults()
	t := &text{options: options, again: again}
	t.conventions = newConventions(&t.options, 0)
	return t
}

func (t *text) window(name string, source io.Reader) *window {
	// This leaves room for quotes, escapes and base64: the limit on a row itself is applied to its values.
	w := newWindow(name, source, int(2*t.options.Limits.Row))
	w.encoding = t.options.Encoding
	return w
}

// open starts a pass. The schema is nil for a survey.
func (t *text) open(ctx context.Context, w *window, schema *messages.Schema) (rows, error) {
	if err := t.options.checkEpochs(schema); err != nil {
		return nil, err
	}
	if t.again != nil && schema != nil {
		t.conventions.lookAhead = func(enough func() bool) error { return t.lookAhead(ctx, schema, enough) }
	}
	switch json, err := isJSON(w, t.mayBeBlank); {
	case err != nil:
		return nil, err
	case json:
		return openJSON(t, w, schema), nil
	}
	return openCSV(t, w, schema)
}

// lookAhead converts rows only for what they show of the text's conventions.
func (t *text) lookAhead(ctx context.Context, schema *messages.Schema, enough func() bool) error {
	r, err := t.open(ctx, t.window(t.again.name, cancellable{ctx, t.again.uncounted().section()}), schema)
	if err != nil {
		return err
	}
	to := newSink(schema, t.options.Limits, func(*messages.Batch) bool { return true })
	return t.each(r, func() error {
		if enough() {
			return errStopped
		}
		return to.add(r)
	})
}

// each visits the rows up to [io.EOF], or up to an error that is not a row's to be left out.
func (t *text) each(r rows, visit func() error) error {
	for {
		err := r.next()
		if err == nil {
			err = visit()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			err = t.leaveOut(r, err)
		}
		if err != nil {
			return err
		}
	}
}

// textFile reads CSV or JSON that can be read more than once.
type textFile struct {
	*file
	*text
}

func (t *textFile) survey(ctx context.Context, found *survey) error {
	t.surveying = true
	defer func() { t.surveying = false }()
	source := t.section()
	r, err := t.open(ctx, t.window(t.name, cancellable{ctx, source}), nil)
	if err != nil {
		return err
	}
	return t.learn(r, found, func() error {
		if !found.partial {
			return nil
		}
		if read, _ := source.Seek(0, io.SeekCurrent); read > startBytes+t.size/64 {
			return io.EOF
		}
		return nil
	})
}

// learn surveys a pass from nothing, whatever a load beside it assumes, and keeps the conventions for later passes.
func (t *textFile) learn(r rows, found *survey, first func() error) error {
	learned := newConventions(&t.options, t.conventions.delimiter)
	if err := r.survey(found, learned, first); err != nil {
		return err
	}
	learned.conclude(found)
	t.conventions = learned
	return nil
}

// learnBeside surveys the text on another goroutine during a load. That is quicker for JSON, where a survey
// could take nothing from the load but the bounds of the rows.
func (t *textFile) learnBeside(ctx context.Context, found *survey, load func() error) error {
	beside := &textFile{t.uncounted(), newText(t.options, nil)}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(load)
	group.Go(func() error { return beside.survey(ctx, found) })
	err := group.Wait()
	t.conventions = beside.conventions
	return err
}

func (t *textFile) load(ctx context.Context, to *sink) error {
	r, err := t.open(ctx, t.window(t.name, cancellable{ctx, t.section()}), to.Schema())
	if err != nil {
		return err
	}
	used, add := t.conventions, func() error { return to.add(r) }
	switch _, isCSV := r.(*csvRows); {
	case to.found == nil:
		err = t.each(r, add)
	case isCSV:
		err = t.learn(r, to.found, add)
	default:
		err = t.learnBeside(ctx, to.found, func() error { return t.each(r, add) })
	}
	t.remarks = append(r.remarks(), used.remarks()...)
	return err
}
