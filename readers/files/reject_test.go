package files

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/leatdb/leat/messages"
)

// rejecting returns options that note each rejected row as its line and its text.
func rejecting(t *testing.T, noted *[]string) Options {
	return Options{Reject: func(row Rejected) error {
		if !strings.Contains(row.Reason, row.File+", line ") {
			t.Errorf("the reason for %+v does not say where", row)
		}
		*noted = append(*noted, fmt.Sprintf("%d:%s%s", row.Line, row.Text, row.Bytes))
		return nil
	}}
}

// fedRows returns the rows that a feed makes of a pipe which sends a byte at a time.
func fedRows(t *testing.T, content, schema string, options Options) (string, error) {
	input, err := OpenInput(t.Context(), "-", iotest.OneByteReader(strings.NewReader(content)))
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	var lines []string
	for feed := NewFeed(input, schemaOf(t, schema), options, Batching{}); ; {
		part, err := feed.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(lines, " "), nil
		}
		if err != nil {
			return "", err
		}
		lines = append(lines, jsonLines(part.Rows)...)
	}
}

func TestBadRowsAreRejectedWholeAndTheOthersLoad(t *testing.T) {
	const schema, good = "id BIGINT!; s TEXT", `{"id":1,"s":"a"} {"id":2,"s":"b"}`
	huge := strings.Repeat("x", 1500)
	for _, c := range []struct {
		head, tail string
		bad        []string
	}{
		{"id,s\n1,a\n", "2,b\n", []string{
			"3\n", "3,\"x \"\"y\"\"\r\nz\",4\r\n", ",no key\n", "3,\"say \"hi\" now\"\n", "id,s\n", "3," + huge + "\n",
		}},
		{"\n{\"id\":1,\"s\":\"a\"}\n", `{"id":2,"s":"b"}`, []string{
			"{\"id\":3,\"s\":\"cut\n", "{\"id\":3\n", "not JSON\n", "{\"id\":3,\n \"s\":\n  {\"id\":4} x}\n",
			`{"s":"no key"}`, `{"id":3,"id":4}`, "{\"id\":3,\"s\":\"\xff\"}", `{"id":3,"s":"\ud800"}`,
			`{"id":3,"s":"` + huge + `"}`,
		}},
	} {
		for _, bad := range c.bad {
			var noted []string
			content, options := c.head+bad+c.tail, rejecting(t, &noted)
			options.Limits.Row = 1000
			in := ingest{files: []string{"data", content}, key: []string{"id"}, options: options}
			in.gives(t, schema, good)
			in.to(schema).gives(t, schema, good)
			if rows, err := fedRows(t, content, schema, options); rows != good {
				t.Errorf("a feed of %q gave %s, %v", content, rows, err)
			}
			if want := slices.Repeat([]string{"3:" + bad}, 3); !slices.Equal(noted, want) {
				t.Errorf("rejected %q, want %q", noted, want)
			}
		}
	}
}

func TestLookingAheadRejectsNoRowTwice(t *testing.T) {
	var noted []string
	in := ingest{files: []string{"a.csv", "d,n\n03/04/2024,1\n,x\n1\n31/12/2024,2"}, options: rejecting(t, &noted)}
	in.to("d DATE; n BIGINT").gives(t, "d DATE; n BIGINT", `{"d":"2024-04-03","n":1} {"d":"2024-12-31","n":2}`)
	if want := []string{"3:,x\n", "4:1\n"}; !slices.Equal(noted, want) {
		t.Errorf("rejected %q, want %q", noted, want)
	}
}

func TestAFaultThatIsNotOneRowsStillRefusesTheFile(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, strings.Repeat("{\"n\":1}\n", 100_000))
	w.Close()
	for content, mention := range map[string]string{
		"n,d\n1,\"open\n2,\n":             "never closed",
		"n,d\n1,31/12/2024\n2,12/31/2024": "both",
		"n,d\n1,\nTotal,\n":               "--total",
		"n,other\n1,2\n":                  "no such column",
		"[{\"n\":1},\n{\"n\":},\n{}]":     "broken JSON",
		zipped.String()[:zipped.Len()-20]: "gzip",
	} {
		var noted []string
		ingest{files: []string{"data", content}, options: rejecting(t, &noted)}.to("n BIGINT; d DATE").
			isRefused(t, messages.ErrInvalid, mention)
	}
}

func TestAFailureToKeepARejectedRowEndsTheLoad(t *testing.T) {
	full := Options{Reject: func(Rejected) error { return messages.ErrUnavailable.Errorf("the disk is full") }}
	jsonWith(full, `{"n":"x"} {"n":1}`).to("n BIGINT").isRefused(t, messages.ErrUnavailable, "full")
}
