//go:build cgo

package readers_test

import (
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// openMarket returns a store with the attribute table prices.
func openMarket(t *testing.T) (db *leat.DB, observe func(hour int, attribute string, value any) leat.Receipt) {
	db = open(t, twoStreams)
	column := func(name string, kind messages.Kind) messages.Column {
		return messages.Column{Name: name, Type: messages.Type{Kind: kind}}
	}
	_, err := db.Create(t.Context(), leat.Definition{
		Name: "prices", Kind: messages.AttributeTable, Key: []string{"id"}, Axis: "hour",
		Columns: []messages.Column{
			column("id", messages.KindText), column("hour", messages.KindInteger),
			column("price", messages.KindDouble), column("volume", messages.KindBigInt),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return db, func(hour int, attribute string, value any) leat.Receipt {
		rows := []leat.Row{{"id": "x", "hour": hour, attribute: value}}
		receipt, err := db.Append(t.Context(), "prices", messages.Structs(rows))
		if err != nil {
			t.Fatal(err)
		}
		return receipt
	}
}

func TestHistoryGivesOneAttributesWritesInCommitOrder(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ query, want string }{
		{"SELECT id, hour, price FROM prices", "insert x 5 1; insert x 5 2; insert x 1 3; insert x 6 4"},
		{"SELECT * EXCLUDE (volume), _leat_seq FROM prices WHERE price % 2 = 0", "insert x 5 2 3; insert x 6 4 6"},
		{
			"SELECT id, hour, coalesce(price, 0) FROM prices WHERE hour < 6 OR id = ''",
			"insert x 5 1; insert x 5 2; insert x 1 3",
		},
	} {
		db, observe := openMarket(t)
		observe(5, "price", 1)
		observe(5, "volume", 10)
		observe(5, "price", 2)
		f := start(t, db, "STREAM HISTORICAL "+c.query)
		f.step()
		observe(1, "price", 3) // late, and while the replay is under way
		observe(6, "volume", 20)
		f.hears(observe(6, "price", 4), c.want)
	}
}

func TestAWriteToOneAttributeNeverReachesAnothersQuery(t *testing.T) {
	t.Parallel()
	db, observe := openMarket(t)
	observe(1, "price", 1)
	f := follow(t, db, "STREAM SELECT id, hour, price FROM prices WHERE price > 0")
	observe(1, "volume", 10)
	observe(2, "volume", 10)
	f.hears(observe(1, "price", 2), "update x 1 2")
}

func TestHistorySaysWhatItRefuses(t *testing.T) {
	t.Parallel()
	db, _ := openMarket(t)
	const all = "SELECT id, hour, price FROM prices"
	for query, phrase := range map[string]string{
		all + " ORDER BY hour":                        "cannot have ORDER BY",
		all + " LIMIT 1":                              "cannot have LIMIT",
		all + " JOIN a ON k = id":                     "cannot have a join",
		all + ", a":                                   "cannot have a join",
		all + " WHERE id IN (SELECT k FROM a)":        "cannot have a subquery",
		all + " WHERE volume > 0":                     `second attribute: it has "price" and "volume"`,
		all + " WHERE random() < 0.5":                 "deterministic",
		"SELECT DISTINCT id, hour, price FROM prices": "cannot have DISTINCT",
		"SELECT id, hour, max(price) FROM prices":     "cannot have an aggregate",
		"SELECT * FROM prices":                        "second attribute",
		"SELECT hour, price FROM prices":              `the entity column "id"`,
		"SELECT id, price FROM prices":                `the axis "hour"`,
		"SELECT id, hour FROM prices WHERE price > 0": "exactly one attribute",
		"SELECT k, n, v FROM a":                       `needs an attribute table, and "a" is a stream`,
	} {
		liveRefused(t, db, "STREAM HISTORICAL "+query, phrase)
	}
}
