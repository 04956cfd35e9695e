package clustertest_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster/peers"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/clustertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func create(t *testing.T, db *leat.DB) {
	columns := []messages.Column{{Name: "n", Type: must(messages.ParseType("BIGINT"))}}
	must(db.Create(t.Context(), leat.Definition{Name: "events", Columns: columns}))
}

func tryAdd(t *testing.T, db *leat.DB, n int) error {
	_, err := db.Append(t.Context(), "events", messages.JSON(fmt.Appendf(nil, `{"n": %d}`, n)))
	return err
}

func add(t *testing.T, db *leat.DB, rows int) {
	t.Helper()
	for n := range rows {
		if err := tryAdd(t, db, n); err != nil {
			t.Fatal(err)
		}
	}
}

func expectRows(t *testing.T, db *leat.DB, want int) {
	t.Helper()
	got, rows := 0, must(db.Scan(t.Context(), "events"))
	defer rows.Close()
	for rows.Next() {
		got++
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	if got != want {
		t.Fatalf("there are %d rows, and not %d", got, want)
	}
}

func TestAProgramCarriesOnWhenTheLeaderStops(t *testing.T) {
	t.Parallel()
	c := clustertest.Open(t, 3)
	a, b := c.Nodes[0], c.Nodes[1]
	create(t, b.DB)
	add(t, b.DB, 3)
	a.Stop()
	add(t, must(leat.Attach(b.ActorSystem(), b.PID())), 2)
	a.Start()
	for _, n := range c.Nodes {
		expectRows(t, n.DB, 5)
	}

	for _, n := range c.Nodes {
		n.Stop()
	}
	b.Start(leat.WithPatience(50 * time.Millisecond))
	if err := tryAdd(t, b.DB, 0); !errors.Is(err, leat.ErrUnavailable) {
		t.Fatalf("a write with no majority gave %v", err)
	}
	b.Stop()
	b.Start(leat.WithStaleReads())
	must(b.Status(t.Context()))
	expectRows(t, b.DB, 5)
}

func expectError(t *testing.T, err, code error, words string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), words) {
		t.Fatalf("wanted %v with %q, and got %v", code, words, err)
	}
}

func TestOpenRefusesWhatCannotBecomeANode(t *testing.T) {
	t.Parallel()
	c := clustertest.Open(t, 2)
	a, b, n := c.Nodes[0], c.Nodes[1], c.Add()
	good := n.Config
	for words, bad := range map[string]leat.Cluster{
		"not an address to listen on": {Certs: c.Certs},
		"other nodes cannot dial":     {Listen: ":0", Certs: c.Certs},
		"needs a folder":              {Listen: good.Listen},
		"has no authority.crt":        {Listen: good.Listen, Certs: t.TempDir()},
		"not a node's peer address":   {Listen: good.Listen, Certs: c.Certs, Join: []string{"https://127.0.0.1:1"}},
	} {
		n.Config = bad
		expectError(t, n.TryStart(), leat.ErrInvalid, words)
	}
	if _, err := os.Stat(n.Dir); err == nil {
		t.Error("a refusal has left a directory")
	}

	lone := must(leat.Open(t.Context(), n.Dir))
	create(t, lone)
	must(0, lone.Close())
	n.Config = good
	expectError(t, n.TryStart(), leat.ErrExists, "joining would replace")

	b.Stop()
	n.Config = leat.Cluster{Listen: b.Config.Listen, Certs: c.Certs}
	expectError(t, n.TryStart(), leat.ErrUnavailable, "not of that cluster")

	a.Stop()
	a.Config.Address = b.Config.Listen
	expectError(t, a.TryStart(), leat.ErrInvalid, "to move a node")
}

func TestAJoinerSaysWhyItCannotJoin(t *testing.T) {
	t.Parallel()
	c := clustertest.Open(t, 1)
	n := c.Add()
	n.Config.Certs = t.TempDir()
	must(peers.MakeCerts(n.Config.Certs))
	n.Start(leat.WithPatience(20 * time.Millisecond))
	c.Await("the reason", func() bool {
		err := tryAdd(t, n.DB, 0)
		return errors.Is(err, leat.ErrUnavailable) && strings.Contains(err.Error(), "unknown authority")
	})
}

func TestAnArchiveIsSetOnceThereIsAMajority(t *testing.T) {
	t.Parallel()
	c := clustertest.Open(t, 2)
	a, b := c.Nodes[0], c.Nodes[1]
	a.Stop()
	b.Stop()
	archiveIn := func(dir string) leat.Option {
		return leat.WithArchive(leat.Archive{URL: "file://" + filepath.ToSlash(dir)})
	}
	expectError(t, a.TryStart(archiveIn(a.Dir)), leat.ErrInvalid, "inside the store")
	a.Start(archiveIn(filepath.Join(filepath.Dir(a.Dir), "archive")))
	b.Start()
	c.Await("the archive", func() bool { return b.Host().Node.State().Archive().URL != "" })
}
