package output

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat/messages"
)

// redraw gives a screen some steps, and waits until it has drawn them. It must run in a synctest bubble.
func redraw(t *testing.T, screen *Screen, steps []messages.Commit) {
	t.Helper()
	for _, step := range steps {
		if err := screen.Encode(&step); err != nil {
			t.Fatal(err)
		}
	}
	time.Sleep(time.Second) // on the bubble's clock
	synctest.Wait()
}

func TestAScreenShowsWholeResultsInOrderAndFitsItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		screen := NewScreen(&out, func() (int, int) { return 21, 7 })
		show := func(want string, steps ...messages.Commit) {
			t.Helper()
			redraw(t, screen, steps)
			if got := strings.NewReplacer(clearLine, "", clearBelow, "").Replace(out.String()); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			out.Reset()
		}
		first := batchOf(t,
			`{"text":"a","=n":2}{"text":"null"}{"text":"\u001b[2J and much more","=n":10}{"text":"a","=n":2}`)
		order := []messages.Order{{Column: "=n", Descending: true}}
		show("", messages.Commit{Marker: messages.SchemaMarker, Schema: first.Schema(), Order: order},
			messages.Commit{Rows: first, More: true})
		const cut = "text              =n\n" +
			"----------------  --\n" +
			"\\x1b[2J and muc…  10\n" +
			"a                  2\n" +
			"a                  2\n" +
			"-- the first 3 of 4…\n"
		show(enterScreen+toCorner+cut,
			messages.Commit{Marker: messages.CaughtUp})
		const last = "text    =n\n----  ----\nb        3\na        2\nnull  NULL\n-- 3 rows"
		updated := batchOf(t, `{"text":"b","=n":3}`)
		show(toCorner+last+"; live unt…\n",
			messages.Commit{Rows: first.Slice(2, 3), Ops: []messages.Op{messages.Delete}},
			messages.Commit{Rows: updated, Ops: []messages.Op{messages.Update}, Old: first.Slice(0, 1)})
		if err := screen.Close(); err != nil {
			t.Fatal(err)
		}
		show(leaveScreen + last + "\n")
	})
}

func TestAScreenDoesNotCallAStalledResultLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		screen := NewScreen(&out, func() (int, int) { return 80, 7 })
		defer screen.Close()
		show := func(want string, steps ...messages.Commit) {
			t.Helper()
			redraw(t, screen, steps)
			if !strings.Contains(out.String(), want+clearLine) {
				t.Errorf("got %q, want the line %q", out.String(), want)
			}
			out.Reset()
		}
		show(`-- 0 rows; stalled: bad\x1b[2J`,
			messages.Commit{Marker: messages.SchemaMarker, Schema: batchOf(t, `{"text":"a"}`).Schema()},
			messages.Commit{Marker: messages.CaughtUp}, messages.Commit{Marker: messages.Stalled, Reason: "bad\x1b[2J"})
		show("-- 0 rows; live until Ctrl-C", messages.Commit{Marker: messages.Resumed})
	})
}

func TestAScreenRefusesAResultThatItCannotKeepInOrder(t *testing.T) {
	var out strings.Builder
	screen := NewScreen(&out, func() (int, int) { return 80, 24 })
	schema := batchOf(t, `{"text":"a"}`).Schema()
	err := screen.Encode(&messages.Commit{Marker: messages.SchemaMarker, Schema: schema, PartialOrder: true})
	if err == nil || !strings.Contains(err.Error(), "select each term") {
		t.Errorf("got %v, want advice to select the terms", err)
	}
	if err := screen.Close(); err != nil || out.Len() > 0 {
		t.Errorf("it has shown %q, %v", out.String(), err)
	}
}
