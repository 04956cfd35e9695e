package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/leatdb/leat/messages"
)

// place is where in a file something is. Its parts, but for the file, may be zero.
type place struct {
	file   string
	line   int64 // in a text file
	row    int64 // in a binary one
	column string
}

func (p place) in(column string) place {
	p.column = column
	return p
}

func (p place) String() string {
	text := p.file
	if p.line > 0 {
		text += fmt.Sprintf(", line %d", p.line)
	}
	if p.row > 0 {
		text += fmt.Sprintf(", row %d", p.row)
	}
	if p.column != "" {
		text += fmt.Sprintf(", column %q", p.column)
	}
	return text
}

func (p place) errorf(code messages.Code, format string, args ...any) error {
	return code.Errorf("%s: %s", p, fmt.Sprintf(format, args...))
}

func (p place) invalid(format string, args ...any) error {
	return p.errorf(messages.ErrInvalid, format, args...)
}

// located is an error about another place than the one being read.
type located struct{ error }

// refuse restates a builder's refusal, whose row number means nothing to the file's owner.
func (p place) refuse(err error) error {
	if l, ok := errors.AsType[located](err); ok {
		return l.error
	}
	coded := messages.ErrInvalid.Wrap(err)
	if coded.Column != "" {
		p.column = coded.Column
	}
	return p.errorf(coded.Code, "%s", coded.Message)
}

// ioError gives a code to a failure to open or read a file.
func ioError(name string, err error) error {
	cancelled := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if errors.Is(err, messages.ErrInvalid) || cancelled {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return messages.ErrNotFound.Errorf("there is no file %q", name)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return messages.ErrUnavailable.Errorf("cannot read %s: %w", name, err)
}

// shown quotes the start of a value for a message.
func shown(value []byte) string {
	const most = 60
	if len(value) > most {
		return fmt.Sprintf("%q…", value[:most])
	}
	return fmt.Sprintf("%q", value)
}
