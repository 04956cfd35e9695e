package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/pflag"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/files"
	"github.com/leatdb/leat/readers/selector"
)

// schedule is append's --at and --timer, which make the whole input the write of one timer.
type schedule struct {
	at, timer string

	given    bool
	due      time.Time
	repeated bool // the producer had scheduled it before
}

func (s *schedule) declare(flags *pflag.FlagSet) {
	flags.StringVar(&s.at, "at", "", "check the whole input now, and commit it as one at this `time`")
	flags.StringVar(&s.timer, "timer", "", "a `name` for what --at schedules, which replaces any timer of that name")
}

func (s *schedule) check(given func(flag string) bool) (err error) {
	s.given = given("at")
	switch {
	case given("timer") && !s.given:
		return usagef("--timer needs --at, the time at which it is due")
	case given("timer") && s.timer == "":
		return usagef("--timer is empty")
	case !s.given:
		return nil
	case given("batch"):
		return usagef("--at commits the whole input as one, and so takes no --batch")
	}
	if s.due, err = selector.Due(s.at); err != nil {
		return usageError{err}
	}
	return nil
}

// report says what a run did, since a scheduled write's receipt has no numbers.
func (s *schedule) report(rows int, served bool) []string {
	switch {
	case !s.given:
		return nil
	case rows == 0:
		return []string{"the input has no rows, so no timer was set or replaced"}
	case s.repeated:
		return []string{"this producer has scheduled the input before, so nothing was changed"}
	}
	what := "a timer"
	if s.timer != "" {
		what = fmt.Sprintf("the timer %q", s.timer)
	}
	when := s.due.UTC().Format(time.RFC3339Nano)
	const soon = 48 * time.Hour // within this, a wait shows a mistake in the time zone better than a date does
	if wait := time.Until(s.due); wait <= 0 {
		when += ", which has passed"
	} else if wait < soon {
		when += ", in " + wait.Round(time.Second).String()
	}
	lines := []string{fmt.Sprintf("%s in %s is due at %s; rows: %d", what, messages.Timers, when, rows)}
	if !served {
		lines = append(lines, "timers fire only while a program, such as leat serve, has the store open, "+
			"or else when it is next opened")
	}
	return lines
}

// checkEnded refuses an input that goes on after its first commit.
func checkEnded(feed *files.Feed) error {
	_, err := feed.Next()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or[error](err, messages.ErrTooLarge.Errorf("the input is too large for one timer, and none was set"))
}
