//go:build cgo

package conformance_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// givenUp starts each value that must leave the files. It sorts last, so that it gets into columns' bounds.
const givenUp = "zzz-given-up"

// filesWithGivenUp returns the store's files that have that text: raw, as JSON has a bound, or in Parquet's pages.
func filesWithGivenUp(r *rig.Rig) (names []string) {
	r.Helper()
	r.OK(filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data := rig.Need(os.ReadFile(path))(r)
		if strings.HasSuffix(path, ".parquet") {
			table := rig.Need(pqarrow.ReadTable(
				r.Ctx, bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))(r)
			defer table.Release()
			for i := range int(table.NumCols()) {
				data = fmt.Append(data, table.Column(i).Data().Chunks())
			}
		}
		encoded := base64.StdEncoding.AppendEncode(nil, []byte(givenUp[:len(givenUp)/3*3]))
		if bytes.Contains(data, []byte(givenUp)) || bytes.Contains(data, encoded) {
			names = append(names, entry.Name())
		}
		return nil
	}))
	return names
}

// execWith runs a script in which ? stands for a value that is given up.
func execWith(r *rig.Rig, script string) {
	r.Helper()
	rig.Need(r.DB.Exec(r.Ctx, strings.ReplaceAll(script, "?", "'"+givenUp+"'")))(r)
}

// waysToGiveUp each write some values and then give them up. Every relation named "kept" keeps a row with n = 2.
var waysToGiveUp = []struct{ name, write, giveUp string }{
	{
		"a dropped stream",
		`CREATE STREAM kept (n INT); INSERT INTO kept VALUES (2);
		CREATE STREAM s (k TEXT) KEY (k); CREATE INDEX by_k ON s (k); INSERT INTO s VALUES (?)`,
		`DROP STREAM s`,
	}, {
		"trimmed rows of a stream with only an identity",
		`CREATE STREAM kept (id TEXT NOT NULL, n INT) IDENTITY (id); INSERT INTO kept VALUES (?, 1);
		INSERT INTO kept SELECT 'id' || i, 2 FROM range(9) t(i)`,
		`ALTER STREAM kept TRIM BEFORE 2`,
	}, {
		"a table's old rows",
		`CREATE TABLE kept (id INT PRIMARY KEY, n INT, v TEXT);
		INSERT INTO kept VALUES (0, 1, ?), (1, 1, ?); INSERT INTO kept SELECT i, 2, 'v' FROM range(2, 20) t(i);
		UPDATE kept SET v = 'new', n = 2 WHERE id = 0; DELETE FROM kept WHERE id = 1`,
		`ALTER TABLE kept TRIM BEFORE 23`,
	}, {
		"a stream's dropped column",
		`CREATE STREAM kept (a TEXT NOT NULL, n INT, b TEXT[]); INSERT INTO kept VALUES (?, 2, [?])`,
		`ALTER STREAM kept DROP COLUMN a; ALTER STREAM kept DROP COLUMN b`,
	}, {
		"a table's dropped column",
		`CREATE TABLE kept (id INT PRIMARY KEY, v TEXT NOT NULL, n INT); INSERT INTO kept VALUES (1, ?, 1);
		ALTER TABLE kept TRIM BEFORE 2; UPDATE kept SET n = 2`,
		`ALTER TABLE kept DROP COLUMN v`,
	},
}

func TestWhatIsDroppedOrTrimmedLeavesEveryFile(t *testing.T) {
	t.Parallel()
	wait := func(*rig.Rig) {
		time.Sleep(3 * time.Minute) // on the bubble's clock
		rig.Settle()
	}
	for _, way := range waysToGiveUp {
		for name, c := range map[string]struct{ before, after func(*rig.Rig) }{
			"recent, on a seal":       {func(*rig.Rig) {}, (*rig.Rig).Seal},
			"sealed, on a seal":       {(*rig.Rig).Seal, (*rig.Rig).Seal},
			"recent, soon":            {func(*rig.Rig) {}, wait},
			"sealed, soon":            {(*rig.Rig).Seal, wait},
			"sealed, after reopening": {(*rig.Rig).Seal, func(r *rig.Rig) { r.Reopen(); wait(r) }},
		} {
			t.Run(way.name+", "+name, func(t *testing.T) {
				rig.Local(t, func(r *rig.Rig) {
					execWith(r, way.write)
					c.before(r)
					if len(filesWithGivenUp(r)) == 0 {
						r.Fatal("the search does not find the value while it is there")
					}
					execWith(r, way.giveUp)
					c.after(r)
					rig.Same(r, "the files with the value", filesWithGivenUp(r), nil)
					r.Reopen()
					type numbered struct{ N *int32 }
					rows := rig.Need(leat.Select[numbered](r.Ctx, r.DB, "SELECT DISTINCT n FROM kept"))(r)
					rig.Same(r, "what is kept", rows, []numbered{{new(int32(2))}})
					r.OK(r.Close())
					rig.Same(r, "the damage", rig.Need(leat.Verify(r.Ctx, r.Dir))(r).Damage, nil)
				})
			})
		}
	}
}

func TestHistoryLeavesOutAColumnWhoseValuesAreGone(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		first := r.Write(rig.EventsOf("a", 1, 1))
		r.Write([]rig.Event{{Account: "a", N: 2, Note: new("note")}})
		r.Alter(messages.DropColumn{Name: "note"})
		r.Seal()
		rows, err := r.Follow(leat.After(first.Cursor)).Failure()
		r.Refused(err, leat.ErrSchemaChanged, "note")
		rig.Same(r, "the rows of a subscriber that needs the column", rows, nil)

		var got []string
		for step, err := range r.DB.Subscribe(r.Ctx, "events", leat.FromStart()) {
			r.OK(err)
			if step.Marker == messages.CaughtUp {
				break
			}
			got = append(got, fmt.Sprint(step.Marker, step.Rows.Len(), step.Schema.Len()))
		}
		rig.Same(r, "the steps", got, []string{fmt.Sprint(messages.SchemaMarker, 0, 2), "1 2", "1 2"})
	})
}

func TestAStreamWithOnlyAnIdentityForgetsItsTrimmedKeys(t *testing.T) {
	type seen struct {
		ID string `leat:"id,identity"`
	}
	rig.EachWay(t, func(r *rig.Rig) {
		stream := rig.Need(leat.Declare[seen](r.Ctx, r.DB, "seen"))(r)
		rig.Need(stream.Append(r.Ctx, []seen{{"a"}}, leat.IfKeySeq("a", 0)))(r)
		rig.Need(stream.Append(r.Ctx, []seen{{"b"}, {"c"}}))(r)
		r.Seal()
		rig.Need(r.DB.Alter(r.Ctx, "seen", messages.Trim{Before: 2}))(r)
		for _, then := range []func(){r.Seal, func() {}} { // while a file has the row, and once none has
			rig.Same(r, "a trimmed key's number", rig.Need(stream.LastSeq(r.Ctx, "a"))(r), 0)
			rig.Same(r, "a held key's", rig.Need(stream.LastSeq(r.Ctx, "b"))(r), 2)
			r.Refused(rig.ErrorOf(stream.Append(r.Ctx, []seen{{"a"}}, leat.IfKeySeq("a", 1))), leat.ErrConflict)
			then()
		}
		rig.Need(stream.Append(r.Ctx, []seen{{"a"}}, leat.IfKeySeq("a", 0)))(r)
		rig.Need(r.DB.Alter(r.Ctx, "seen", messages.Trim{Before: 5}))(r)
		r.Seal()
		rig.Same(r, "the files", r.Files(), nil)
	})
}

func TestTheRecordsFileShrinksAfterABurst(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		size := func() int64 { return rig.Need(os.Stat(filepath.Join(r.Dir, "leat.db")))(r).Size() }
		written := r.Fill(700) // which is a little more than is sealed at once
		rig.Settle()
		burst := size()
		time.Sleep(10 * time.Minute) // on the bubble's clock
		rig.Settle()
		if size() > burst/4 {
			r.Errorf("leat.db went from %d bytes to %d", burst, size())
		}
		r.Reopen()
		rig.Same(r, "the last number", r.Last(), uint64(len(written)))
	})
}

// The store was written in format 1, and then sealed:
//
//	CREATE STREAM seen (id TEXT NOT NULL, n INT) IDENTITY (id);
//	INSERT INTO seen VALUES ('zzz-given-up', 1); INSERT INTO seen VALUES ('kept', 2);
//	ALTER STREAM seen TRIM BEFORE 2
func TestTheFirstFormatsResiduesOfIdentitiesAreRemoved(t *testing.T) {
	for name, then := range map[string]func(*rig.Rig){
		"on a seal": (*rig.Rig).Seal,
		"soon":      func(*rig.Rig) { time.Sleep(3 * time.Minute) }, // on the bubble's clock
	} {
		t.Run(name, func(t *testing.T) {
			rig.InBubble(t, func(t *testing.T) {
				r := unpacked(t, "../../journal/testdata/residue-v1.zip")
				if len(filesWithGivenUp(r)) == 0 {
					t.Fatal("the search does not find the value while it is there")
				}
				r = rig.New(t, r.Dir)
				then(r)
				rig.Settle()
				rig.Same(r, "the files with the value", filesWithGivenUp(r), nil)
				r.Reopen()
				ids := rig.Need(leat.Select[string](r.Ctx, r.DB, "SELECT id FROM seen"))(r)
				rig.Same(r, "the rows", ids, []string{"kept"})
				r.OK(r.Close())
				rig.Same(r, "the damage", rig.Need(leat.Verify(r.Ctx, r.Dir))(r).Damage, nil)
			})
		})
	}
}
