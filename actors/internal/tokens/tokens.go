package tokens

import (
	"context"
	"crypto/subtle"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/bearer"
)

// Tokens is those of a store. Its methods are safe for any goroutine.
type Tokens struct {
	env     *run.Env
	streams *commit.Streams

	mu      sync.Mutex
	calls   map[uint64]*confined // by serial
	serial  uint64
	ticking bool
	swept   string // the row key at which the next sweep begins

	rejected, denied atomic.Int64 // see [Counts]
}

// New returns the tokens of a store.
func New(env *run.Env, streams *commit.Streams) *Tokens {
	return &Tokens{env: env, streams: streams, calls: map[uint64]*confined{}}
}

// stored is the table of tokens in one state.
type stored struct {
	*journal.Relation
	rows *table.Rows
}

// storedIn takes a pinned state. It reads storage only the first time in each opening of the store.
func storedIn(state *journal.State) (stored, error) {
	relation := state.Relation(catalog.TokensGeneration)
	rows, err := relation.Table().Current()
	return stored{relation, rows}, err
}

// row returns that of a name. Its number is 0 if there is none.
func (s stored) row(name string) table.Row {
	key, err := s.Version().RowKey.Encode(name)
	if err != nil {
		return table.Row{}
	}
	row, _ := s.rows.Get(string(key))
	return row
}

// decode returns the zero token for no row.
func (s stored) decode(row table.Row) (catalog.Token, error) {
	if row.Seq == 0 {
		return catalog.Token{}, nil
	}
	tokens, err := messages.Decode[catalog.Token](catalog.TrustedBatch(s.Schema(), row.As(s.Version())))
	if err != nil {
		return catalog.Token{}, err
	}
	return tokens[0], nil
}

// revision returns the one that deletes some rows, unless they change first.
func (s stored) revision(seqs []uint64, names ...string) (table.Revision, error) {
	keys := messages.NewBuilder(s.Version().Input(messages.DeleteRows).Schema, messages.Limits{})
	for _, name := range names {
		if err := keys.AppendCells([]byte(name)); err != nil {
			return table.Revision{}, err
		}
	}
	return table.Revision{Keys: []*messages.Batch{keys.Batch()}, Seqs: seqs}, nil
}

func (all *Tokens) isValid(token catalog.Token) bool {
	return token.Name != "" && (token.Expires == nil || all.env.Clock.Now().Before(*token.Expires))
}

// Authenticate returns the scope of a token, or nil if the store has no such token that is valid. It may block.
func (all *Tokens) Authenticate(text string) (*journal.Scope, error) {
	name, isScoped := bearer.Name(text)
	if !isScoped {
		return nil, nil
	}
	if !all.env.Hold() {
		return nil, run.ErrClosed()
	}
	defer all.env.Release()
	state := all.env.Journal.Pin()
	defer state.Unpin()
	s, err := storedIn(state)
	if err != nil {
		return nil, err
	}
	row, hash := s.row(name), bearer.Hash(text)
	token, err := s.decode(row)
	if subtle.ConstantTimeCompare(hash[:], token.Hash) != 1 || !all.isValid(token) {
		all.rejected.Add(1)
		return nil, err
	}
	return &journal.Scope{Token: name, Seq: row.Seq, Expires: expiryOf(token), Grants: token.Scope.Grants}, nil
}

func expiryOf(token catalog.Token) time.Time {
	if token.Expires == nil {
		return time.Time{}
	}
	return *token.Expires
}

// validName keeps a token fit for a header and a URL, since its name is a part of it.
var validName = regexp.MustCompile(`^[A-Za-z0-9._@:-]{1,128}$`)

// Create serves a request for a new token.
func (all *Tokens) Create(c *run.Call, r *messages.CreateToken) error {
	switch {
	case !validName.MatchString(r.Name):
		return messages.ErrInvalid.Errorf(
			"%.200q cannot name a token: use up to 128 ASCII letters, digits and characters of ._@:-", r.Name)
	case r.Lifetime < 0:
		return messages.ErrInvalid.Errorf("a token's lifetime cannot be negative")
	case r.Hash == [len(r.Hash)]byte{}:
		return messages.ErrInvalid.Errorf("the request has no Hash: call its Generate")
	}
	grants, err := grantsOf(all.env.Journal.State(), r.Scope)
	if err != nil {
		return err
	}
	now := all.env.Clock.Now()
	token := catalog.Token{Name: r.Name, Hash: slices.Clone(r.Hash[:]), Created: now}
	token.Scope.Grants = grants
	if r.Lifetime > 0 {
		token.Expires = new(now.Add(r.Lifetime))
	}
	all.revise(c, token.Name, func(s stored, taken bool) ([]*messages.Batch, error) {
		if taken {
			return nil, messages.ErrExists.Errorf("there is already a token named %q: revoke it first", token.Name)
		}
		all.sweep(s, token.Name)
		row, err := messages.Encode(s.Schema(), all.env.Limits, messages.Structs([]catalog.Token{token}))
		return []*messages.Batch{row}, err
	})
	return nil
}

// Revoke serves a request to remove a token.
func (all *Tokens) Revoke(c *run.Call, r *messages.RevokeToken) {
	name := r.Name
	all.revise(c, name, func(s stored, _ bool) ([]*messages.Batch, error) {
		if s.row(name).Seq == 0 { // one that has expired is removed too, as the clock may yet go back
			return nil, messages.ErrNotFound.Errorf("there is no token named %.200q", name)
		}
		return nil, nil
	})
}

// revise gives a name the row that decide returns, or deletes its row if that is nil, and answers a call.
// decide is told whether a valid token has the name. It runs in a reader, and again if the row changes meanwhile.
func (all *Tokens) revise(c *run.Call, name string, decide func(s stored, taken bool) ([]*messages.Batch, error)) {
	c.Retry(table.ErrStale, func(attempt *run.Call) error {
		var s stored
		var revision table.Revision
		prepare := func(state *journal.State) (err error) {
			if s, err = storedIn(state); err != nil {
				return err
			}
			row := s.row(name)
			old, err := s.decode(row)
			if err != nil {
				return err
			}
			rows, err := decide(s, all.isValid(old))
			if err != nil {
				return err
			}
			revision, err = s.revision([]uint64{row.Seq}, name)
			revision.Rows = rows
			return err
		}
		read := func(inner *run.Call) error {
			state := inner.PinNow()
			return inner.Read(func(context.Context) (run.Output, error) { return run.Output{}, prepare(state) })
		}
		write := func(inner *run.Call) error {
			inner.Origin = attempt.Origin // for its ticket
			return all.streams.Revise(inner, s.Relation, revision)
		}
		answer := func(messages.Reply) error { //nolint:unparam // Then requires the error
			attempt.Finish(&messages.Done{ID: attempt.ID})
			return nil
		}
		attempt.Then(read, func(messages.Reply) error {
			attempt.Then(write, answer)
			return nil
		})
		return nil
	})
}

// sweptAtOnce is how many tokens each creation looks at. It is more than one, so expired ones cannot pile up.
const sweptAtOnce = 8

// sweep deletes, in the background, those among the next few tokens that have expired, but for one name.
func (all *Tokens) sweep(s stored, except string) {
	all.mu.Lock()
	from := all.swept
	all.mu.Unlock()
	var names []string
	var seqs []uint64
	next, seen := "", 0
	s.rows.Ascend(from, func(key string, row table.Row) bool {
		if seen == sweptAtOnce {
			next = key
			return false
		}
		seen++
		if token, err := s.decode(row); err == nil && !all.isValid(token) && token.Name != except {
			names, seqs = append(names, token.Name), append(seqs, row.Seq)
		}
		return true
	})
	all.mu.Lock()
	all.swept = next
	all.mu.Unlock()
	if revision, err := s.revision(seqs, names...); err == nil && names != nil {
		c := all.env.NewInternalCall(call.OnLast(func(messages.Reply) {})) // if it fails, a later sweep tries again
		c.Open(func() error { return all.streams.Revise(c, s.Relation, revision) })
	}
}

// List serves a request for the tokens that are valid.
func (all *Tokens) List(c *run.Call) error {
	state := c.PinNow()
	return c.Read(func(context.Context) (run.Output, error) {
		s, err := storedIn(state)
		if err != nil {
			return run.Output{}, err
		}
		listed := &messages.Tokens{ID: c.ID}
		s.rows.Ascend("", func(_ string, row table.Row) bool {
			var token catalog.Token
			token, err = s.decode(row)
			if all.isValid(token) {
				listed.Tokens = append(listed.Tokens, messages.Token{
					Name: token.Name, Scope: describe(state, token.Scope.Grants),
					Created: token.Created, Expires: expiryOf(token),
				})
			}
			return err == nil
		})
		slices.SortFunc(listed.Tokens, func(a, b messages.Token) int { return strings.Compare(a.Name, b.Name) })
		return run.Output{Last: listed}, err
	})
}
