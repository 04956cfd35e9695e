//go:build cgo

package conformance_test

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// The fixture stands for the stores that users have, so it never changes: a new format gets
// another beside it. store-v1.txtar has what it holds.
const fixture = "../../journal/testdata/store-v1"

var newFixture = flag.String("write-fixture", "", "writes a store to this zip file, which must not exist")

type addition struct{ Amount int64 }

// tally adds up its events, each taken so many times. Recovering with another factor than
// the fixture's 1 shows which events came from a snapshot.
func tally(factor int64) entity.Behavior[int64, int64, addition] {
	return entity.Behavior[int64, int64, addition]{
		Stream: "tallies", SnapshotEvery: 2,
		Events: map[string]addition{"added": {}},
		Decide: func(_, amount int64) ([]addition, error) { return []addition{{amount}}, nil },
		Apply:  func(sum int64, e addition) int64 { return sum + factor*e.Amount },
	}
}

func declareDoubler(r *rig.Rig) {
	type payment struct{ Amount int64 }
	double := func(c leat.Change[payment]) ([]payment, error) { return []payment{{2 * c.Row.Amount}}, nil }
	r.OK(leat.DeclareTransform(r.Ctx, r.DB, "double", "payments", "doubled", double))
}

// unpacked returns a rig for a copy of a zipped store, which it does not open.
func unpacked(t *testing.T, path string) *rig.Rig {
	t.Helper()
	dir := t.TempDir()
	archive := rig.Need(zip.OpenReader(path))(t)
	defer archive.Close()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	return &rig.Rig{T: t, Ctx: t.Context(), Dir: dir, Way: rig.Opened}
}

func TestAStoreOfTheFirstFormatStillWorks(t *testing.T) {
	t.Parallel()
	r := unpacked(t, fixture+".zip")
	for _, step := range rig.Need(txtar.ParseFile(fixture + ".txtar"))(t).Files {
		if got := examine(r, step.Name); got != string(step.Data) {
			t.Errorf("-- %s --\n%swant:\n%s", step.Name, got, step.Data)
		}
	}
}

// examine carries out a step of the transcript, and returns what that shows.
func examine(r *rig.Rig, step string) string {
	var out strings.Builder
	show := func(values ...any) { fmt.Fprintln(&out, values...) }
	showRows := func(rows *leat.Rows, err error) {
		if err != nil {
			show(rig.Need(codeOfFailure(err))(r))
			return
		}
		for batch, err := range rows.Batches() {
			r.OK(err)
			for i := range batch.Len() {
				show(string(batch.AppendJSON(nil, i)))
			}
		}
	}
	verb, rest, _ := strings.Cut(step, " ")
	name, argument, _ := strings.Cut(rest, " ")
	switch verb {
	case "sha256":
		show(fmt.Sprintf("%x", sha256.Sum256(rig.Need(os.ReadFile(fixture+".zip"))(r))))
	case "records":
		showRecords(r, show)
	case "verify":
		for _, checked := range rig.Need(leat.Verify(r.Ctx, r.Dir))(r).Relations {
			if checked.Relation == rest {
				show(checked.Rows, "rows,", checked.Commits, "commits,", checked.Marks, "marks")
			}
		}
	case "open":
		r.Open()
		declareDoubler(r)
	case "seal":
		r.Seal()
	case "close":
		r.OK(r.Close())
	case "sql":
		showRows(r.DB.Query(r.Ctx, rest))
	case "scan":
		showRows(r.DB.Scan(r.Ctx, rest))
	case "describe":
		d := rig.Need(r.DB.Describe(r.Ctx, rest))(r)
		show(d.Kind, d.First, "to", d.Last, "key", d.Key, "identity", d.Identity,
			"retired", d.Retired, "retention", d.Retention)
		if d.Derived != nil {
			show("follows", d.Derived.Sources, "at", d.Derived.Position, "stalled", d.Derived.Stalled != "")
		}
	case "changes":
		showChanges(r, show, name, leat.FromStart())
	case "key":
		showChanges(r, show, name, leat.FromStart(), leat.Key(argument))
		show("last", rig.Need(r.DB.LastSeq(r.Ctx, name, argument))(r))
	case "after":
		showChanges(r, show, name, leat.After(leat.Cursor(argument)))
	case "named":
		showChanges(r, show, name, leat.Named(argument))
	case "repeat":
		counter, _, err := r.Events.Mark(r.Ctx, name)
		r.OK(err)
		receipt := r.Write(rig.EventsOf(name, 1, 2), leat.Producer(name, 1))
		show("at", counter, "first wrote", receipt.First, "to", receipt.Last, "duplicate", receipt.Duplicate)
	case "entity":
		tallies := rig.Need(entity.Start(r.Ctx, r.DB, tally(1000)))(r)
		defer tallies.Stop()
		show(rig.Need(tallies.Do(r.Ctx, name, 1, entity.Once(argument)))(r))
	default:
		r.Fatalf("unknown step %q", step)
	}
	return out.String()
}

func codeOfFailure(err error) (messages.Code, error) {
	if coded, ok := errors.AsType[*leat.Error](err); ok {
		return coded.Code, nil
	}
	return "", err
}

func showChanges(r *rig.Rig, show func(...any), name string, options ...leat.ReadOption) {
	for step, err := range r.DB.Subscribe(r.Ctx, name, options...) {
		r.OK(err)
		if step.Marker == leat.CaughtUp {
			return
		}
		for _, c := range rig.Need(leat.DecodeCommit[leat.Row](step))(r).Changes {
			show(c.Seq, "of", step.Last, step.Time.Format(time.RFC3339Nano), c.Op, c.Row)
			if c.Old != nil {
				show("was", *c.Old)
			}
		}
	}
}

// showRecords shows what no public call does: the kinds of record, and the clients' tickets.
func showRecords(r *rig.Rig, show func(...any)) {
	d := rig.Need(disk.Open(r.Ctx, r.Dir, nil))(r)
	var kinds []byte
	var clients []uint64
	r.OK(d.Load(func(bucket disk.Bucket, key, _ []byte) error {
		if bucket == disk.State {
			kinds = append(kinds, key[0])
			if key[0] == 't' {
				clients = append(clients, binary.BigEndian.Uint64(key[1:]))
			}
		}
		return nil
	}))
	show(string(slices.Compact(kinds)))
	j := rig.Need(journal.Open(d, 1))(r)
	for _, client := range clients {
		tickets, expired := j.State().Tickets(client)
		show("client", client, "expired through", expired)
		for _, ticket := range tickets {
			show("request", ticket.Number, "wrote", ticket.Receipt.First, "to", ticket.Receipt.Last)
		}
	}
	r.OK(j.Close())
}

// go test ./sim/conformance -run WriteAFixture -v -write-fixture FILE
func TestWriteAFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("it needs -write-fixture")
	}
	file := rig.Need(os.OpenFile(*newFixture, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))(t)
	defer file.Close()
	dir := t.TempDir()
	// The bubble's clock lets a day pass, and puts every commit in the past of any reader.
	synctest.Test(t, func(t *testing.T) {
		// The store closes first, since a client that closes in good order has its tickets deleted.
		vanish := func(account string) {
			r := rig.NewBy(t, rig.Dialed, dir)
			r.Write(rig.EventsOf(account, 1, 2))
			r.OK(r.Local.Close())
			r.OK(r.DB.Close())
		}
		vanish("expired")
		time.Sleep(journal.TicketLife + time.Hour)
		fillFixture(rig.New(t, dir))
		r := rig.New(t, dir, rig.SmallCommits)
		r.Ingest(rig.EventsOf("bulk", 1, rig.BulkRows))
		r.OK(r.Close())
		vanish("client")
	})
	archive := zip.NewWriter(file)
	if err := errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()); err != nil {
		t.Fatal(err)
	}
}

func fillFixture(r *rig.Rig) {
	sealed, recent, _ := strings.Cut(string(rig.Need(os.ReadFile(fixture+".sql"))(r)), "\n-- seal\n")
	rig.Need(r.DB.Exec(r.Ctx, sealed))(r)
	declareDoubler(r)
	receipt := r.Write(rig.EventsOf("till", 1, 2), leat.Producer("till", 1))
	r.Write(rig.EventsOf("till", 3, 1), leat.Producer("till", 2))
	r.Log("the receipt's cursor is", receipt.Cursor)
	r.Log("the cursor of logs is", rig.Need(r.DB.Describe(r.Ctx, "logs"))(r).Cursor)
	for step, err := range r.DB.Subscribe(r.Ctx, "logs", leat.Named("mailer"), leat.FromStart()) {
		r.OK(err)
		if step.Marker == "" {
			r.OK(r.DB.Ack(r.Ctx, "mailer", step.Cursor))
			break
		}
	}
	r.Seal()
	rig.Need(r.DB.Exec(r.Ctx, recent))(r)

	tallies := rig.Need(entity.Start(r.Ctx, r.DB, tally(1)))(r)
	for _, amount := range []int64{1, 2, 4} {
		once := entity.Once(fmt.Sprint("add-", amount))
		rig.Need(tallies.Do(r.Ctx, "ada", amount, once, entity.Metadata("by", "fixture")))(r)
		synctest.Wait()
	}
	tallies.Stop()
	time.Sleep(time.Second) // for the maintainers, on the bubble's clock
	r.OK(r.Close())
}
