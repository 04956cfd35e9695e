package journal

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// A network client marks each write with a ticket, which is stored in the write's own
// transaction. After a broken connection the tickets say which of its writes happened.
// A client has a fixed number of slots, and uses one again only once it has its answer,
// so the store keeps one ticket for each write that may be in flight, and no more.
const (
	// TicketSlots is how many writes one client may have in flight.
	TicketSlots = pageSlots * ticketPages
	// TicketLife is how long the tickets of a client that writes nothing are kept.
	TicketLife = 24 * time.Hour

	pageSlots   = 32 // a transaction rewrites only the pages that it uses
	ticketPages = 128
	expiryStep  = 16 // clients that one transaction expires
)

// Ticket names one write of one client. The zero ticket is none.
type Ticket struct {
	Client uint64 // random, and not 0
	Number uint64 // rises with each write, from 1
	Slot   uint32 // below [TicketSlots]
}

// Redeemed is a ticket whose write was stored.
type Redeemed struct {
	Number     uint64
	Generation uint64
	Receipt    messages.Receipt
}

type stub struct {
	number, generation uint64
	name               uint32
	Outcome
}

type ticketPage [pageSlots]stub

// ticketBook is one client's tickets. It is immutable once it is in a published view.
type ticketBook struct {
	used  Moment
	pages []*ticketPage
}

// Ticketed is an op that is stored along with a ticket, unless it is refused.
type Ticketed struct {
	Op
	Ticket Ticket
}

func (op *Ticketed) apply(t *transaction) (Result, error) {
	result, err := op.Op.apply(t)
	if err != nil || result.Refusal != nil {
		return result, err
	}
	s := stub{number: op.Ticket.Number, Outcome: result.Outcome}
	if r := result.Relation; r != nil {
		s.generation, s.name = r.generation, r.nameSum
	}
	t.page(op.Ticket.Client, int(op.Ticket.Slot/pageSlots))[op.Ticket.Slot%pageSlots] = s
	return result, nil
}

// writtenPage is a page that a transaction has made its own copy of.
type writtenPage struct {
	client uint64
	index  int
	page   *ticketPage
}

func (t *transaction) page(client uint64, index int) *ticketPage {
	for _, w := range slices.Backward(t.pages) {
		if w.client == client && w.index == index {
			return w.page
		}
	}
	book := &ticketBook{used: t.nextMoment()}
	if before, known := t.view.books.Get(client); known {
		book.pages = slices.Clone(before.pages)
	} else {
		t.expireTickets()
	}
	book.pages = append(book.pages, make([]*ticketPage, max(index+1-len(book.pages), 0))...)
	page := new(ticketPage)
	if before := book.pages[index]; before != nil {
		*page = *before
	}
	book.pages[index] = page
	t.ownBooks()
	t.view.books.Set(client, book)
	t.pages = append(t.pages, writtenPage{client, index, page})
	return page
}

func (t *transaction) ownBooks() {
	if !t.ownsBooks {
		t.view.books, t.ownsBooks = t.view.books.Copy(), true
	}
}

// expireTickets runs for each new client, so the clients that vanished never outnumber a day's.
func (t *transaction) expireTickets() {
	var unused []uint64
	limit, before := t.nextMoment()-Moment(TicketLife.Microseconds()), t.view.expired
	t.view.books.Scan(func(client uint64, book *ticketBook) bool {
		if book.used < limit {
			unused, t.view.expired = append(unused, client), max(t.view.expired, book.used)
		}
		return len(unused) < expiryStep
	})
	for _, client := range unused {
		t.dropTickets(client)
	}
	if t.view.expired != before {
		t.put(disk.State, stateKey(expiryRecord, 0), binary.AppendUvarint(nil, uint64(t.view.expired)))
	}
}

func (t *transaction) dropTickets(client uint64) {
	t.ownBooks()
	book, known := t.view.books.Delete(client)
	for index := 0; known && index < len(book.pages); index++ {
		if book.pages[index] != nil {
			t.put(disk.State, ticketKey(client, index), nil)
		}
	}
}

// ForgetTickets removes the tickets of a client that has said goodbye.
type ForgetTickets struct{ Client uint64 }

func (op *ForgetTickets) apply(t *transaction) (Result, error) { //nolint:unparam // it is an Op
	t.dropTickets(op.Client)
	return Result{}, nil
}

func ticketKey(client uint64, page int) []byte {
	return append(stateKey(ticketRecord, client), byte(page))
}

// flushTickets stores the pages that the transaction wrote.
func (t *transaction) flushTickets() {
	for _, w := range t.pages {
		book, kept := t.view.books.Get(w.client)
		if !kept {
			continue
		}
		value := binary.AppendUvarint(make([]byte, 0, 32*pageSlots), uint64(book.used))
		for slot, s := range w.page {
			if s.number == 0 {
				continue
			}
			value = s.appendTo(appendUints(value, uint64(slot), s.number, s.generation, uint64(s.name)))
		}
		t.put(disk.State, ticketKey(w.client, w.index), value)
	}
}

// tickets loads one page. rest is what its key has after the client.
func (l *loader) tickets(client uint64, rest, value []byte) bool {
	d, page := decoder{rest: value}, new(ticketPage)
	used := Moment(d.uint())
	for len(d.rest) > 0 {
		slot := d.uint()
		page[slot%pageSlots] = stub{number: d.uint(), generation: d.uint(), name: uint32(d.uint()), Outcome: decodeOutcome(&d)}
	}
	if !d.done() || len(rest) != 1 {
		return false
	}
	book, known := l.view.books.Get(client)
	if !known {
		book = new(ticketBook)
		l.view.books.Set(client, book)
	}
	book.pages = append(book.pages, make([]*ticketPage, max(int(rest[0])+1-len(book.pages), 0))...)
	book.used, book.pages[rest[0]] = max(book.used, used), page
	return true
}

// Tickets returns a client's stored tickets. Any that it lacks was either never stored, or
// stored at or before the moment expired.
func (v *View) Tickets(client uint64) (redeemed []Redeemed, expired Moment) {
	book, known := v.books.Get(client)
	for index := 0; known && index < len(book.pages); index++ {
		for slot := 0; book.pages[index] != nil && slot < pageSlots; slot++ {
			if s := &book.pages[index][slot]; s.number != 0 {
				// The relation may have been dropped since.
				r := Relation{shape: &shape{generation: s.generation, nameSum: s.name}, epochs: v.epochs}
				redeemed = append(redeemed, Redeemed{s.number, s.generation, r.Receipt(s.Outcome)})
			}
		}
	}
	return redeemed, v.expired
}
