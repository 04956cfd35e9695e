package catalog

import (
	"slices"
	"strconv"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// This file tells what a relation and its columns were called before.

// FormerName is one that a relation had until a moment.
type FormerName struct {
	Name  string          `json:"name"`
	Until timeline.Moment `json:"until"`
}

// Renamed returns a copy that has had another name since a moment.
func (e *Entry) Renamed(name string, at timeline.Moment) *Entry {
	return e.Changed(func(r *Record) {
		r.Name, r.Former = name, append(slices.Clip(r.Former), FormerName{Name: r.Name, Until: at})
	})
}

// NameAt returns the name that the relation had at a moment, or its first if it is younger.
func (r *Record) NameAt(moment timeline.Moment) string {
	for _, former := range r.Former {
		if moment < former.Until {
			return former.Name
		}
	}
	return r.Name
}

// Spelling returns a name that the relation has or once had, as it was spelled then, or "" if it never had it.
func (r *Record) Spelling(name string) string {
	if codec.SameName(r.Name, name) {
		return r.Name
	}
	for _, former := range slices.Backward(r.Former) {
		if codec.SameName(former.Name, name) {
			return former.Name
		}
	}
	return ""
}

// Target returns what names the relation for the rest of its life.
func (e *Entry) Target() messages.Target {
	return messages.Target{Name: e.Name, Generation: e.generation}
}

// Settled returns the moment since which the relation has had its name and its columns.
func (e *Entry) Settled() timeline.Moment {
	moment := e.Version().Since.Time
	if len(e.Former) > 0 {
		moment = max(moment, e.Former[len(e.Former)-1].Until)
	}
	return moment
}

// NamedAt returns the entry with its current columns under the names that they had at a moment. It is for reading and
// writing on behalf of something that was bound then.
func (e *Entry) NamedAt(moment timeline.Moment) *Entry {
	then, now := e.VersionAt(moment), e.Version()
	if then == now {
		return e
	}
	columns, renamed := e.currentColumns(), false
	for i, c := range columns {
		if position := then.Position(c.ID); position >= 0 {
			columns[i].Name = then.columns[position].Name
		} else if holder := then.Schema.Index(c.Name); holder >= 0 && now.Position(then.IDs[holder]) >= 0 {
			columns[i].Name = "_leat_added_" + strconv.Itoa(int(c.ID)) // its name meant another column then
		}
		renamed = renamed || columns[i].Name != c.Name
	}
	if !renamed {
		return e
	}
	named, err := e.AsOf(now.Number - 1).Migrated(VersionRecord{Since: now.Since, Columns: columns})
	if err != nil {
		panic("catalog: columns that were checked are malformed: " + err.Error())
	}
	return named
}

// withKeysOf returns a copy whose keys have the names that some other version gives their columns.
func (e *Entry) withKeysOf(columns []Column) *Entry {
	last := e.History[len(e.History)-1].Columns
	respell := func(name string) string {
		if i := indexOf(last, name); i >= 0 {
			for _, c := range columns {
				if c.ID == last[i].ID {
					return c.Name
				}
			}
		}
		return name
	}
	return e.Changed(func(r *Record) {
		for _, key := range []*[]string{&r.Key, &r.Identity, &r.PrimaryKey} {
			*key = slices.Clone(*key)
			for i, name := range *key {
				(*key)[i] = respell(name)
			}
		}
		r.Axis = respell(r.Axis)
	})
}

func indexOf(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return codec.SameName(c.Name, name) })
}
