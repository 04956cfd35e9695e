package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/leatdb/leat/messages"
)

func feedOf(ctx context.Context, t *testing.T, source io.Reader, limits messages.Limits, batching Batching) *Feed {
	t.Helper()
	input, err := OpenInput(ctx, "-", source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(input.Close)
	return NewFeed(input, schemaOf(t, "n BIGINT; s TEXT"), Options{Limits: limits}, batching)
}

func (p Part) summary() string { return fmt.Sprintf("%d-%d:%d", p.FirstLine, p.LastLine, p.Rows.Len()) }

// cuts returns "first line-last line:rows" for each commit before the end or an error.
func cuts(f *Feed) (string, error) {
	var parts []string
	for {
		part, err := f.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(parts, " "), nil
		}
		if err != nil {
			return strings.Join(parts, " "), err
		}
		parts = append(parts, part.summary())
	}
}

func TestAFeedCutsByLinesHoweverTheyArrive(t *testing.T) {
	const text = byteOrderMark + "{\"n\":1}\r\n\n{\"n\":2}\n  \n{\"n\":3}\n{\"n\":4}\n{\"n\":5}"
	for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		got, err := cuts(feedOf(t.Context(), t, source, messages.Limits{}, Batching{Rows: 2}))
		if err != nil || got != "1-3:2 5-6:2 7-7:1" {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestAFeedDoesNotWaitForMoreOnceItHasWholeLines(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	feed := feedOf(ctx, t, r, messages.Limits{}, Batching{})
	for _, step := range []struct{ write, want string }{
		{"{\"n\":1}\n{\"n\":2}\n{\"n\"", "1-2:2"},
		{":3}\n\n", "3-3:1"},
	} {
		if _, err := io.WriteString(w, step.write); err != nil {
			t.Fatal(err)
		}
		if part, err := feed.Next(); err != nil || part.summary() != step.want {
			t.Fatalf("got %s, %v; want %s", part.summary(), err, step.want)
		}
	}
	go cancel()
	if _, err := feed.Next(); !errors.Is(err, context.Canceled) {
		t.Errorf("a silent pipe ended with %v", err)
	}
}

func TestAFeedTakesCSVAndArraysAsTheyArrive(t *testing.T) {
	for _, steps := range [][]struct{ write, want string }{
		{{"Report\n\nS;N\na;1\n\"b", "4-4:1"}, {"\nc\";2\nd;3\n", "5-7:2"}},
		{{"[{\"n\":1},\n{\n", "1-1:1"}, {"\"n\":2}\n,", "2-2:1"}, {"{}]", "4-4:1"}},
	} {
		r, w := io.Pipe()
		feed := feedOf(t.Context(), t, r, messages.Limits{}, Batching{})
		for _, step := range steps {
			if _, err := io.WriteString(w, step.write); err != nil {
				t.Fatal(err)
			}
			if part, err := feed.Next(); err != nil || part.summary() != step.want {
				t.Fatalf("after %q: got %v, %v; want %s", step.write, part, err, step.want)
			}
		}
		w.Close()
	}
}

func TestAnUnclosedRowIsRefusedWhileThePipeStaysOpen(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	feed := feedOf(t.Context(), t, r, messages.Limits{}, Batching{})
	if _, err := io.WriteString(w, "{\"n\":1\n{\"n\":2}\n"); err != nil {
		t.Fatal(err)
	}
	_, err := feed.Next()
	checkRefusal(t, err, messages.ErrInvalid, "starts on line 1")
}

func TestAPipeIsReadByWhatCameBefore(t *testing.T) {
	for text, mention := range map[string]string{
		"d\n31/01/2024\n03/04/2024\n": "",
		"d\n03/04/2024\n31/01/2024\n": "--dates",
		"x,n\n1.234,1\n\"2,5\",2\n":   "both decimal",
	} {
		input, err := OpenInput(t.Context(), "-", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		part, err := NewFeed(input, schemaOf(t, "d DATE; x DOUBLE; n BIGINT"), Options{}, Batching{Rows: 2}).Next()
		input.Close()
		if mention != "" {
			checkRefusal(t, err, messages.ErrInvalid, mention)
		} else if err != nil || !strings.Contains(jsonLines(part.Rows)[1], "2024-04-03") {
			t.Errorf("%q: got %v, %v", text, part, err)
		}
	}
}

func TestAFeedKeepsToTheCommitLimit(t *testing.T) {
	text := strings.Repeat(`{"s":"`+strings.Repeat("x", 40)+"\"}\n", 5)
	limits := messages.Limits{Row: 60, Commit: 100}
	got, err := cuts(feedOf(t.Context(), t, strings.NewReader(text), limits, Batching{}))
	if err != nil || got != "1-2:2 3-4:2 5-5:1" {
		t.Errorf("got %s, %v", got, err)
	}
	_, err = cuts(feedOf(t.Context(), t, strings.NewReader(text), limits, Batching{Rows: 3, Whole: true}))
	checkRefusal(t, err, messages.ErrTooLarge, "line 3", "smaller batch")
}

func TestABadLineRefusesItsCommitByLineNumber(t *testing.T) {
	for line, mention := range map[string]string{
		`{"n":"x"}`:        `column "n"`,
		`{"m":1}`:          `column "m"`,
		`{"n":1`:           "broken JSON",
		"{\"s\":\"\xff\"}": "UTF-8",
		"{":                "broken JSON",
		"7":                "object",
	} {
		source := strings.NewReader("{}\n{}\n\n{}\n" + line + "\n{}\n")
		got, err := cuts(feedOf(t.Context(), t, source, messages.Limits{}, Batching{Rows: 2}))
		checkRefusal(t, err, messages.ErrInvalid, "standard input, line ", "line 5", mention)
		if got != "1-2:2" {
			t.Errorf("%s: the commits are %s", line, got)
		}
	}
	oversized := "{}\n{\"s\":\"" + strings.Repeat("x", 80) + "\"}\n"
	got, err := cuts(feedOf(t.Context(), t, strings.NewReader(oversized), messages.Limits{Row: 60}, Batching{}))
	checkRefusal(t, err, messages.ErrTooLarge, "line 2")
	if got != "" {
		t.Errorf("the commits are %s", got)
	}
}

type endlessLine struct{ read atomic.Int64 }

func (e *endlessLine) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	e.read.Add(int64(len(p)))
	return len(p), nil
}

func TestAnEndlessLineIsRefusedInBoundedMemory(t *testing.T) {
	var source endlessLine
	_, err := feedOf(t.Context(), t, &source, messages.Limits{Row: 1 << 20}, Batching{}).Next()
	checkRefusal(t, err, messages.ErrTooLarge, "line 1")
	if source.read.Load() > 8<<20 {
		t.Errorf("%d bytes were read", source.read.Load())
	}
}

func TestTextIsBoundedUTF8WithoutItsMark(t *testing.T) {
	read := func(content string) (string, error) {
		input, err := OpenInput(t.Context(), "-", strings.NewReader(content))
		if err != nil {
			t.Fatal(err)
		}
		defer input.Close()
		return input.Text(10)
	}
	if got, err := read(byteOrderMark + "SELECT 1"); err != nil || got != "SELECT 1" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := read("SELECT 1234")
	checkRefusal(t, err, messages.ErrTooLarge, "10 bytes")
	_, err = read("--\n'\xe9'")
	checkRefusal(t, err, messages.ErrInvalid, "line 2", "UTF-8")
}

func FuzzAFeedsCutsDoNotDependOnArrival(f *testing.F) {
	f.Add("{\"n\":1}\n\n{}\r\n{\"s\":\"x\"}", uint8(1))
	f.Add("{}\n[{},{}]\n{\n", uint8(0))
	f.Add("Title\r\n\r\nS;N\r\n\"a\nb\";1\r\nTotal;2\r\nx;3", uint8(1))
	f.Fuzz(func(t *testing.T, text string, lines uint8) {
		limits, batching := messages.Limits{Commit: 40}, Batching{Rows: int(lines) + 1}
		whole, wholeErr := cuts(feedOf(t.Context(), t, strings.NewReader(text), limits, batching))
		slow := iotest.OneByteReader(strings.NewReader(text))
		trickled, trickledErr := cuts(feedOf(t.Context(), t, slow, limits, batching))
		if whole != trickled || (wholeErr == nil) != (trickledErr == nil) {
			t.Fatalf("whole: %s, %v; a byte at a time: %s, %v", whole, wholeErr, trickled, trickledErr)
		}
	})
}
