package conformance_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

type member struct {
	ID    int64
	Email *string
}

func memberOf(id int, email string) member {
	if email == "" {
		return member{ID: int64(id)}
	}
	return member{int64(id), &email}
}

// manyMembers is enough for a bulk commit. Their ids start at 100.
func manyMembers(prefix string) []member {
	all := make([]member, rig.BulkRows)
	for i := range all {
		all[i] = memberOf(100+i, fmt.Sprint(prefix, i))
	}
	return all
}

// club is a relation "members" with a unique email.
type club struct {
	*rig.Rig
	definition leat.Definition
}

// eachClub runs a test in each way on a stream, a table and a table with no primary key. Each has member 1, "a".
func eachClub(t *testing.T, test func(club)) {
	t.Parallel()
	for name, d := range map[string]leat.Definition{
		"stream":  {},
		"table":   {Kind: messages.Table, PrimaryKey: []string{"id"}},
		"keyless": {Kind: messages.Table},
	} {
		t.Run(name, func(t *testing.T) {
			d.Name, d.Columns = "members", rig.Need(messages.DefinitionOf[member]("members"))(t).Columns
			d.Constraints = []leat.Constraint{{Unique: []string{"email"}}}
			rig.EachWay(t, func(r *rig.Rig) {
				rig.Need(r.DB.Create(r.Ctx, d))(r)
				c := club{r, d}
				r.OK(c.insert(memberOf(1, "a")))
				test(c)
			}, rig.SmallCommits)
		})
	}
}

func (c club) write(members []member, options ...leat.WriteOption) (leat.Receipt, error) {
	return c.DB.Append(c.Ctx, "members", messages.Structs(members), options...)
}

func (c club) insert(members ...member) error { return rig.ErrorOf(c.write(members)) }

func (c club) insertIn(tx *leat.Tx, members ...member) error {
	return rig.ErrorOf(tx.Append(c.Ctx, "members", messages.Structs(members)))
}

// ingest calls meanwhile once most of the members are in files.
func (c club) ingest(members []member, meanwhile func(), options ...leat.IngestOption) (leat.Receipt, error) {
	return c.DB.Ingest(c.Ctx, "members", func(yield func(messages.Rows, error) bool) {
		for part := range slices.Chunk(members, 500) {
			if !yield(messages.Structs(part), nil) {
				return
			}
		}
		meanwhile()
	}, options...)
}

func (c club) taken(err error, email string, row int, holder uint64) {
	c.Helper()
	refusal := c.Refused(err, leat.ErrConflict, `"members_email_key"`, fmt.Sprintf(`"email" = %q`, email))
	rig.Same(c, "the row, the holder and Rerun", []any{refusal.Row, refusal.Actual, refusal.Rerun},
		[]any{row, holder, false})
}

func (c club) has(members ...member) {
	c.Helper()
	holds(c.Rig, "members", members)
}

func TestAUniqueValueIsStoredOnceWhereverItsRowIs(t *testing.T) {
	eachClub(t, func(c club) {
		c.OK(c.insert(memberOf(2, ""), memberOf(3, "")))
		for _, move := range []func(){func() {}, c.Reopen, func() { c.OK(c.DB.Seal(c.Ctx)) }, c.Reopen} {
			move()
			c.taken(c.insert(memberOf(4, "b"), memberOf(5, "a")), "a", 2, 1)
			c.taken(c.insert(memberOf(4, "b"), memberOf(5, ""), memberOf(6, "b")), "b", 3, 0)
		}
		skipping := []member{memberOf(4, "a"), memberOf(5, "b"), memberOf(6, "b"), memberOf(7, "")}
		rig.Same(c, "the rows skipped", rig.Need(c.write(skipping, leat.SkipExisting()))(c).Skipped, 2)
		c.taken(c.insert(memberOf(8, "b")), "b", 1, 4)
		c.has(memberOf(1, "a"), memberOf(2, ""), memberOf(3, ""), memberOf(5, "b"), memberOf(7, ""))
		found := rig.Need(c.DB.Scan(c.Ctx, "members", leat.Where("email", messages.Equal, "b")))(c)
		rig.Same(c, "a lookup", rig.Need(leat.Collect[member](found))(c), []member{memberOf(5, "b")})
	})
}

func TestOfWritersThatRaceForAValueOneWins(t *testing.T) {
	eachClub(t, func(c club) {
		const writers, values = 6, 10
		var all sync.WaitGroup
		for writer := range writers {
			all.Go(func() {
				for value := range values {
					err := c.insert(memberOf(10+writer*values+value, fmt.Sprint(value)))
					if err != nil && !errors.Is(err, leat.ErrConflict) {
						c.Error(err)
					}
				}
			})
		}
		all.Wait()
		rig.Same(c, "the rows", len(rig.Need(rowsOf[member](c.Rig, "members"))(c)), 1+values)
	})
}

func TestABulkCommitKeepsToAUniqueConstraint(t *testing.T) {
	eachClub(t, func(c club) {
		bulk, nothing := manyMembers("m"), func() {}
		c.taken(rig.ErrorOf(c.ingest(append(bulk, memberOf(2, "a")), nothing)), "a", len(bulk)+1, 1)
		c.taken(rig.ErrorOf(c.ingest(append(bulk, memberOf(2, "m0")), nothing)), "m0", len(bulk)+1, 0)
		thief := func() { c.OK(c.insert(memberOf(2, "m7"))) }
		c.taken(rig.ErrorOf(c.ingest(bulk, thief, leat.Producer("p", 1))), "m7", 8, 2)
		c.has(memberOf(1, "a"), memberOf(2, "m7"))

		rival := func() { c.OK(c.insert(memberOf(3, "m8"))) }
		receipt := rig.Need(c.ingest(append(bulk, memberOf(4, "m9")), rival, leat.SkipExisting()))(c)
		rig.Same(c, "the rows skipped", receipt.Skipped, 3)
		c.taken(c.insert(memberOf(4, "m0")), "m0", 1, 4)

		for _, repeat := range []bool{false, true} {
			receipt = rig.Need(c.DB.Ingest(c.Ctx, "copy", func(yield func(messages.Rows, error) bool) {
				yield(messages.Structs(bulk), nil)
			}, leat.Producer("p", 1), leat.CreateIfAbsent(c.definition)))(c)
			rig.Same(c, "whether it is a repeat", receipt.Duplicate, repeat)
		}
		c.OK(c.DB.Drop(c.Ctx, "members"))
		creating := leat.CreateIfAbsent(c.definition)
		c.taken(rig.ErrorOf(c.ingest(append(bulk, memberOf(2, "m0")), nothing, creating)), "m0", len(bulk)+1, 0)
		c.taken(rig.ErrorOf(c.ingest([]member{memberOf(1, "a"), memberOf(2, "a")}, nothing, creating)), "a", 2, 0)
	})
}

func TestOfTransactionsThatClaimAValueTheSecondRunsAgain(t *testing.T) {
	eachClub(t, func(c club) {
		b := bank{Rig: c.Rig}
		first, second, apart := b.begin(), b.begin(), b.begin()
		c.taken(c.insertIn(first, memberOf(2, "a")), "a", 1, 1)
		c.OK(c.insertIn(first, memberOf(2, "b")))
		c.taken(c.insertIn(first, memberOf(3, "b")), "b", 1, 2)
		c.OK(c.insertIn(second, memberOf(3, "b")))
		c.OK(c.insertIn(apart, memberOf(4, "c")))
		rig.Need(first.Commit(c.Ctx))(c)
		b.overtaken(second)
		rig.Need(apart.Commit(c.Ctx))(c)

		claim := func(id int) leat.Write {
			return leat.Appending("members", messages.Structs([]member{memberOf(id, "d")}))
		}
		c.Refused(rig.ErrorOf(c.DB.Commit(c.Ctx, c.Events.Appending(rig.EventsOf("a", 1, 1)), claim(5), claim(6))),
			leat.ErrConflict, "members_email_key")
		rig.Same(c, "the events", c.Last(), 0)
		c.has(memberOf(1, "a"), memberOf(2, "b"), memberOf(4, "c"))
	})
}

func TestATimerWhoseValueWasTakenStaysWithItsError(t *testing.T) {
	eachClub(t, func(c club) {
		rig.Need(c.write([]member{memberOf(2, "b")}, leat.At(time.Now().Add(time.Second))))(c)
		c.OK(c.insert(memberOf(3, "b")))
		time.Sleep(2 * time.Second)
		left := rig.Need(rowsOf[timerRow](c.Rig, "leat_timers"))(c)
		rig.Same(c, "whether it names the constraint", strings.Contains(*left[0].Error, "members_email_key"), true)
		c.has(memberOf(1, "a"), memberOf(3, "b"))
	})
}

func TestAConstraintIsAddedOnlyToRowsThatKeepToIt(t *testing.T) {
	eachClub(t, func(c club) {
		alter := func(change messages.Alteration) error { return rig.ErrorOf(c.DB.Alter(c.Ctx, "members", change)) }
		drop := messages.DropConstraint{Name: "members_email_key"}
		add := messages.AddConstraint{Constraint: c.definition.Constraints[0]}
		c.OK(c.DB.Seal(c.Ctx))
		c.Refused(alter(messages.DropColumn{Name: "email"}), leat.ErrInvalid, "drop the constraint")
		c.OK(alter(drop))
		c.Refused(alter(drop), leat.ErrNotFound)

		// What began before the constraint is held to it too.
		b := bank{Rig: c.Rig}
		tx := b.begin()
		c.OK(c.insertIn(tx, memberOf(2, "a")))
		late := append(manyMembers("m"), memberOf(2, "a"))
		c.taken(rig.ErrorOf(c.ingest(late, func() { c.OK(alter(add)) })), "a", len(late), 1)
		b.overtaken(tx)

		c.OK(alter(drop))
		c.OK(c.insert(memberOf(2, "a")))
		c.Refused(alter(add), leat.ErrConflict, `"email" = "a"`, "members_email_key")
		c.OK(c.insert(memberOf(3, "a")))
		c.OK(c.Close())
		rig.Need(leat.Verify(c.Ctx, c.Dir))(c)
	})
}

type uniqueSeat struct {
	ID     int64  `leat:"id,primary"`
	Aisle  string `leat:"aisle,unique=place"`
	Number int64  `leat:"number,unique=place"`
}

func TestAWriteToATableIsJudgedByItsWholeResult(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		seats := rig.Need(leat.DeclareTable[uniqueSeat](r.Ctx, r.DB, "seats"))(r)
		rig.Need(seats.Insert(r.Ctx, []uniqueSeat{{1, "a", 1}, {2, "a", 2}, {3, "b", 1}}))(r)
		rig.Need(seats.Update(r.Ctx, []uniqueSeat{{1, "a", 2}, {2, "a", 1}}))(r)
		r.Refused(rig.ErrorOf(seats.Upsert(r.Ctx, []uniqueSeat{{4, "a", 1}})), leat.ErrConflict,
			`"aisle" = "a" and "number" = 1`, `"place"`)
		partial := messages.JSON([]byte(`{"id": 3, "aisle": "a", "number": 2}`))
		r.Refused(rig.ErrorOf(r.DB.Append(r.Ctx, "seats", partial, leat.As(messages.UpsertRows))), leat.ErrConflict)
		rig.Need(r.DB.Commit(r.Ctx, seats.Deleting([]any{3}), seats.Inserting([]uniqueSeat{{4, "b", 1}})))(r)

		tx := bank{Rig: r}.begin()
		rig.Need(seats.In(tx).Update(r.Ctx, []uniqueSeat{{1, "c", 1}}))(r)
		rig.Need(seats.In(tx).Insert(r.Ctx, []uniqueSeat{{5, "a", 2}}))(r)
		rig.Need(seats.In(tx).Update(r.Ctx, []uniqueSeat{{2, "b", 1}, {4, "a", 1}}))(r)
		rig.Need(tx.Commit(r.Ctx))(r)
		r.Reopen()
		holds(r, "seats", []uniqueSeat{{1, "c", 1}, {5, "a", 2}, {2, "b", 1}, {4, "a", 1}})
	})
}

func TestATransactionThatSkippedARowDependsOnItsHolder(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		b, seats := bank{Rig: r}, rig.Need(leat.DeclareTable[uniqueSeat](r.Ctx, r.DB, "seats"))(r)
		rig.Need(seats.Insert(r.Ctx, []uniqueSeat{{1, "a", 1}}))(r)
		tx := b.begin()
		rig.Need(seats.In(tx).Insert(r.Ctx, []uniqueSeat{{2, "a", 1}, {3, "a", 3}}, leat.SkipExisting()))(r)
		rig.Need(seats.Delete(r.Ctx, []any{1}))(r)
		b.overtaken(tx)
	})
}

type arrival struct {
	Account string `leat:"account,unique"`
}

func TestDeclareNeedsAConstraintAndMigrateAddsIt(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		type plain struct{ Account string }
		before := rig.Need(leat.Declare[plain](r.Ctx, r.DB, "visits"))(r)
		rig.Need(before.Append(r.Ctx, []plain{{"a"}, {"a"}}))(r)
		r.Refused(rig.ErrorOf(leat.Declare[arrival](r.Ctx, r.DB, "visits")), leat.ErrInvalid, "migrate it first")
		r.Refused(rig.ErrorOf(leat.Migrate[arrival](r.Ctx, r.DB, "visits")), leat.ErrConflict, "visits_account_key")
		rig.Need(r.DB.Alter(r.Ctx, "visits", messages.Trim{Before: 3}))(r)
		for range 2 {
			rig.Need(leat.Migrate[arrival](r.Ctx, r.DB, "visits"))(r)
		}
		older := rig.Need(leat.Migrate[plain](r.Ctx, r.DB, "visits"))(r)
		rig.Same(r, "the constraints", rig.Need(older.Describe(r.Ctx))(r).Constraints,
			[]leat.Constraint{{Name: "visits_account_key", Unique: []string{"account"}}})
		rig.Need(older.Append(r.Ctx, []plain{{"a"}}))(r) // the trimmed rows have given it up
		r.Refused(rig.ErrorOf(older.Append(r.Ctx, []plain{{"a"}})), leat.ErrConflict)
	})
}

func TestATransformStallsAtAValueThatIsTaken(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.OK(leat.DeclareTransform(r.Ctx, r.DB, "visit", "events", "visits",
			func(change leat.Change[rig.Event]) ([]arrival, error) { return []arrival{{change.Row.Account}}, nil }))
		r.Write(rig.EventsOf("a", 1, 1))
		r.Write(rig.EventsOf("b", 1, 1))
		r.Write(rig.EventsOf("a", 2, 1))
		r.Refused(rig.ErrorOf(rowsOf[arrival](r, "visits")), leat.ErrStalled, "visits_account_key")
		rig.Same(r, "the rows stored", rig.Need(r.DB.Describe(r.Ctx, "visits"))(r).Last, 2)
	})
}
