package archived_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/twmb/avro/ocf"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// These tests read Iceberg tables as any program would, but only for their sequence numbers. Package pyiceberg has
// another program read all their values.

// icebergTable is the latest metadata of one.
type icebergTable struct {
	store     store
	Snapshots []struct {
		List string `json:"manifest-list"`
	}
}

func (s store) pathOf(url string) string {
	return filepath.Join(s.bucket.dir, strings.TrimPrefix(url, s.bucket.url()))
}

func (s store) iceberg() icebergTable {
	s.Helper()
	folder := filepath.Join(s.pathOf(s.Describe().Iceberg), "metadata")
	hint := rig.Need(os.ReadFile(filepath.Join(folder, "version-hint.text")))(s)
	metadata := rig.Need(os.ReadFile(filepath.Join(folder, fmt.Sprintf("v%s.metadata.json", hint))))(s)
	t := icebergTable{store: s}
	s.OK(json.Unmarshal(metadata, &t))
	return t
}

func (s store) avroRecords(url string) (records []map[string]any) {
	s.Helper()
	opened := rig.Need(os.Open(s.pathOf(url)))(s)
	defer opened.Close()
	for r := rig.Need(ocf.NewReader(opened))(s); ; {
		var record map[string]any
		err := r.Decode(&record)
		if errors.Is(err, io.EOF) {
			return records
		}
		s.OK(err)
		records = append(records, record)
	}
}

// files returns the URLs of the Parquet files of a snapshot.
func (t icebergTable) files(snapshot int) (urls []string) {
	for _, manifest := range t.store.avroRecords(t.Snapshots[snapshot].List) {
		for _, entry := range t.store.avroRecords(manifest["manifest_path"].(string)) {
			urls = append(urls, entry["data_file"].(map[string]any)["file_path"].(string))
		}
	}
	return urls
}

func (t icebergTable) seqsAt(snapshot int) (seqs []int64) {
	for _, url := range t.files(snapshot) {
		f := rig.Need(file.OpenParquetFile(t.store.pathOf(url), false))(t.store)
		for i := range f.NumRowGroups() {
			group := f.RowGroup(i)
			column := rig.Need(group.Column(f.MetaData().Schema.ColumnIndexByName("_leat_seq")))(t.store)
			values := make([]int64, group.NumRows())
			_, _, err := column.(*file.Int64ColumnChunkReader).ReadBatch(group.NumRows(), values, nil, nil)
			t.store.OK(err)
			seqs = append(seqs, values...)
		}
		t.store.OK(f.Close())
	}
	return seqs
}

func (t icebergTable) seqs() []int64 { return t.seqsAt(len(t.Snapshots) - 1) }

// folders returns the name of the folder that each of the current files is in.
func (t icebergTable) folders() (names []string) {
	for _, url := range t.files(len(t.Snapshots) - 1) {
		names = append(names, filepath.Base(filepath.Dir(url)))
	}
	return names
}

// checkTable fails unless the table of "events" has each of its rows once, and every snapshot can be read.
func (s store) checkTable() {
	s.Helper()
	var want []int64
	for commit, err := range s.DB.Subscribe(s.Ctx, "events", leat.FromStart()) {
		s.OK(err)
		if commit.Marker == messages.CaughtUp {
			break
		}
		for i := 0; commit.Rows != nil && i < commit.Rows.Len(); i++ {
			want = append(want, int64(commit.Seq(i)))
		}
	}
	table := s.iceberg()
	rig.Same(s, "the table's rows", table.seqs(), want)
	for i := range table.Snapshots {
		table.seqsAt(i)
	}
}

func (s store) icebergObjects(folder string) []string {
	return s.bucket.objects(filepath.Join("iceberg", "*", folder))
}

func TestAnIcebergTableListsSegmentsWhereItCanAndCopiesTheRest(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		s := attach(r)
		check := func(folders ...string) {
			s.Helper()
			s.sync()
			s.checkTable()
			rig.Same(s, "where its files are", s.iceberg().folders(), folders)
		}
		check()
		s.Write(rig.EventsOf("a", 1, 5))
		check("data")
		s.Write(rig.EventsOf("b", 1, 5))
		s.Write(rig.EventsOf("c", 1, 5))
		s.Seal()
		check("files")
		s.Alter(messages.RenameColumn{Name: "note", To: "Note"})
		check("files")
		s.Ingest(rig.EventsOf("d", 1, 5))
		check("files", "data")
		copies := s.icebergObjects("data")
		s.Reopen()
		s.Alter(messages.Trim{Before: 6})
		check("data", "data")
		rig.Same(s, "the copies that were added", len(s.icebergObjects("data"))-len(copies), 1)
	})
}

func TestAnIcebergTableFollowsByItselfWithFewSnapshotsAndFiles(t *testing.T) {
	withArchive(t, func(s store) {
		const minutes = 40
		for range 3 * minutes {
			time.Sleep(19 * time.Second)
			s.add("a")
		}
		s.Reopen()
		time.Sleep(5*time.Minute + time.Second)
		s.checkTable()
		table := s.iceberg()
		if len(table.Snapshots) > minutes/5+2 || len(table.folders()) > 4 {
			s.Errorf("it has %d snapshots, and its last has %d files", len(table.Snapshots), len(table.folders()))
		}
		requests := s.bucket.requests.Load()
		s.Reopen()
		time.Sleep(6 * time.Minute)
		rig.Same(s, "the requests of an idle store", s.bucket.requests.Load()-requests, 0)

		s.add("b")
		s.sync()
		s.Alter(messages.Trim{Before: 50})
		time.Sleep(time.Second)
		s.checkTable()
	})
}

func TestNoIcebergSnapshotHasAnErasedRow(t *testing.T) {
	withArchive(t, func(s store) {
		s.add(secret)
		s.add("kept")
		s.Seal()
		s.sync()
		s.add(secret)
		s.bucket.fail(func(q request) error { // so a copy is left that no snapshot lists
			if q.method == "create" && q.writes("iceberg/") {
				return errDown
			}
			return q.do()
		})
		s.Refused(s.DB.SyncArchive(s.Ctx), leat.ErrUnavailable)
		folder := filepath.Join(s.bucket.dir, "iceberg")
		rig.Same(s, "the table has the rows", len(s.holders(folder, secret)) > 0, true)
		s.OK(s.Close())
		s.bucket.mend()
		s.Open()
		rig.Need(s.DB.Erase(s.Ctx, "events", leat.Key(secret)))(s)
		rig.Same(s, "what has the rows", s.holders(s.bucket.dir, secret), nil)
		rig.Same(s, "the snapshots", len(s.iceberg().Snapshots), 1)
		rig.Same(s, "the versions and the hint", len(s.icebergObjects("metadata")), 2)
		rig.Same(s, "the manifests and lists", len(s.icebergObjects("manifests")), 2)
		rig.Same(s, "the rows", s.iceberg().seqs(), []int64{2})
	})
}

func TestIcebergSnapshotsLastForTheWindowThroughFaults(t *testing.T) {
	withArchive(t, func(s store) {
		const window = 10
		s.setWindow(window * time.Second)
		var requests atomic.Int64
		s.bucket.fail(func(q request) error {
			err := q.do()
			if requests.Add(1)%41 == 0 && q.method != "get" {
				return errDown
			}
			return err
		})
		var opened []icebergTable
		for i := range 30 {
			s.add("a")
			if i%7 == 6 {
				s.Seal()
				s.Alter(messages.Trim{Before: uint64(i - 2)})
			}
			s.sync()
			opened = append(opened, s.iceberg())
			if i >= window {
				rig.Same(s, "a reader has rows", len(opened[i-window].seqs()) > 0, true)
			}
		}
		s.bucket.mend()
		time.Sleep(5 * window * time.Second)
		s.checkTable()
		table := s.iceberg()
		rig.Same(s, "the snapshots in the end", len(table.Snapshots), 1)
		rig.Same(s, "the manifests and lists", len(s.icebergObjects("manifests")), 2)
		rig.Same(s, "the copies", len(s.icebergObjects("data")), strings.Count(fmt.Sprint(table.folders()), "data"))
		s.checkOnlyListedFiles()
	})
}

func TestADroppedRelationsIcebergTableGoes(t *testing.T) {
	withArchive(t, func(s store) {
		s.setWindow(time.Minute)
		s.add("a")
		s.sync()
		opened, folder := s.iceberg(), s.pathOf(s.Describe().Iceberg)
		s.Recreate()
		time.Sleep(time.Minute)
		objects := func(within string) int {
			return len(rig.Need(filepath.Glob(filepath.Join(folder, within, "*")))(s))
		}
		rig.Same(s, "what there is to open it by", objects("metadata"), 0)
		rig.Same(s, "what a reader still gets", opened.seqs(), []int64{1})
		s.checkTable()
		time.Sleep(3 * time.Minute)
		rig.Same(s, "what is left after the window", objects("*"), 0)
	})
}

func TestAnIcebergTableFollowsATakeOverFromAnEarlierMoment(t *testing.T) {
	withArchive(t, func(s store) {
		first := s.add("a")
		s.add(secret)
		s.sync()
		next := s.restore(leat.AsOf(first))
		next.add("b")
		next.takeOver()
		next.sync()
		next.checkTable()
		rig.Same(s, "the location", next.Describe().Iceberg, s.Describe().Iceberg)
		s.add("late")
		s.checkFenced()
		table := next.iceberg()
		for _, url := range table.files(len(table.Snapshots) - 1) {
			rig.Same(s, "what has the row that was left behind", s.holders(s.pathOf(url), secret), nil)
		}
	})
}

func TestADamagedIcebergTableIsMadeAfresh(t *testing.T) {
	for _, folder := range []string{"metadata", "manifests"} {
		t.Run(folder, func(t *testing.T) {
			withArchive(t, func(s store) {
				s.add(secret)
				s.add("a")
				s.sync()
				index := filepath.Join(s.bucket.dir, "iceberg", "tables.json")
				for _, path := range append(s.icebergObjects(folder), index) {
					s.OK(os.Truncate(path, 1))
				}
				s.Reopen()
				rig.Need(s.DB.Erase(s.Ctx, "events", leat.Key(secret)))(s)
				s.checkTable()
				rig.Same(s, "what has the erased row", s.holders(s.bucket.dir, secret), nil)
			})
		})
	}
}

func TestRowsThatCannotBeReadLeaveNoShortIcebergTable(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.add("b")
		s.add("c")
		s.Seal()
		s.sync()
		path := strings.TrimSuffix(s.Files()[0], filepath.Ext(s.Files()[0])) + ".parquet"
		path = filepath.Join(s.Dir, "segments", filepath.Base(path))
		whole := rig.Need(os.ReadFile(path))(s)
		s.OK(os.WriteFile(path, make([]byte, len(whole)), 0o600))
		level := messages.Column{Name: "level", Type: messages.Type{Kind: messages.KindInteger}, Default: "1"}
		s.Alter(messages.AddColumn{Column: level}) // so the segment must be copied
		s.sync()
		rig.Same(s, "what there is to open it by", s.icebergObjects("metadata"), nil)
		s.OK(os.WriteFile(path, whole, 0o600))
		s.sync()
		s.checkTable()
	})
}

func TestACloseLeavesSlowCopiesToTheNextOpening(t *testing.T) {
	withArchive(t, func(s store) {
		s.Fill(40)
		s.Seal()
		s.sync()
		var copies atomic.Int64
		s.bucket.fail(func(q request) error {
			if q.writes("iceberg/") && strings.HasSuffix(q.key, ".parquet") && copies.Add(1) == 2 {
				return silent(q)
			}
			return q.do()
		})
		s.Alter(messages.Trim{Before: 9})
		began := time.Now()
		s.OK(s.Close())
		rig.Same(s, "the wait", time.Since(began), time.Second)
		s.Open()
		time.Sleep(time.Second)
		s.checkTable()
		rig.Same(s, "where its files are", s.iceberg().folders(), []string{"data", "data"})
		rig.Same(s, "the uploads of copies, with the one that hung", copies.Load(), 3)
	})
}
