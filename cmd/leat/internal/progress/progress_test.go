package progress

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

func meterOn(screen *strings.Builder, columns int) *Meter {
	return &Meter{to: screen, busy: time.Now(), columns: func() int { return columns }, stop: func() {}}
}

func TestLineGivesRateAndTimeLeft(t *testing.T) {
	for _, c := range []struct {
		unit        Unit
		done, total int64
		want        string
	}{
		{Bytes, 250e6, 1000e6, `^work 25% \[=+>\.+\] \(250 MB/1\.0 GB, .*B/s\) 30s left$`},
		{Rows, 500, 1000, `^work 50% .* \(500/1000, \d+ rows/\w+\) 10s left$`},
		{Rows, 500, 0, `^work \(500, \d+ rows/\w+\) 10s$`},
		{Rows, 0, 1000, `^work, 10s$`},
		{Bytes, 1001, 1000, `^work 100%, finishing, 10s$`},
		{Time, 0, 0, `^work, 10s$`},
	} {
		s := newStep("work", c.unit, c.total)
		if line := s.line(c.done, s.began.Add(10*time.Second)); !regexp.MustCompile(c.want).MatchString(line) {
			t.Errorf("the line is %q, want %s", line, c.want)
		}
	}
}

func TestShortWorkShowsNothing(t *testing.T) {
	var screen strings.Builder
	m := meterOn(&screen, 80)
	m.Step("work", Rows, 10)
	m.draw(m.busy.Add(quietFor / 2))
	m.Close()
	if screen.Len() > 0 {
		t.Errorf("it printed %q", screen.String())
	}
}

func TestLineFitsAndGivesWayToOtherOutput(t *testing.T) {
	var screen strings.Builder
	m, later := meterOn(&screen, 6), time.Now().Add(time.Hour)
	m.Step("working", Time, 0)
	for _, text := range []string{"half", " a line\n"} {
		m.draw(later)
		_, _ = neighbour{m, &screen}.Write([]byte(text))
	}
	m.draw(later)
	m.Close()
	m.draw(later)
	const line = erase + "work…" + erase
	if want := line + "half a line\n" + line; screen.String() != want {
		t.Errorf("it printed %q, want %q", screen.String(), want)
	}
}

func TestOnlyATerminalGetsAMeter(t *testing.T) {
	var file strings.Builder
	m := New(&file)
	m.Step("work", Bytes, 1)
	m.Add(1)
	m.Close()
	if m != nil || m.Beside(&file) != &file {
		t.Error("a file got a meter")
	}
}
