package journal

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/internal/fields"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// A network client marks each write with a ticket, which is stored in the write's own transaction. After
// a broken connection the tickets say which of its writes happened. A client has a fixed number of slots,
// and uses one again only once it has its answer, so the store keeps one ticket for each write in flight.
const (
	// TicketLife is how long the tickets of a client that writes nothing are kept.
	TicketLife = 24 * time.Hour

	pageSlots      = 32 // a transaction rewrites only the pages that it uses
	expiredAtATime = 16 // clients
)

// Redeemed is a ticket whose write was stored.
type Redeemed struct {
	Number     uint64
	Generation uint64
	Receipt    messages.Receipt
}

// storedTicket has all that a receipt needs, since its relation may be dropped. Its number is 0 if the slot is free.
type storedTicket struct {
	number     uint64
	generation uint64
	name       timeline.NameSum
	Outcome
}

type ticketPage [pageSlots]storedTicket

// clientTickets is one client's tickets. It is immutable once it is in a published state.
type clientTickets struct {
	used  timeline.Moment // when the client last wrote
	pages []*ticketPage   // nil for one that was never used
}

func (c *clientTickets) setPage(index int, page *ticketPage) {
	if missing := index + 1 - len(c.pages); missing > 0 {
		c.pages = append(c.pages, make([]*ticketPage, missing)...)
	}
	c.pages[index] = page
}

// Tickets returns a client's stored tickets. Any that it lacks was either never stored, or
// stored at or before the moment expired.
func (s *State) Tickets(client uint64) (redeemed []Redeemed, expired timeline.Moment) {
	tickets, known := s.tickets.Get(client)
	if !known {
		return nil, s.ticketsExpired
	}
	for _, page := range tickets.pages {
		if page == nil {
			continue
		}
		for _, ticket := range page {
			if ticket.number != 0 {
				cursors := timeline.Cursors{Epochs: s.epochs, Name: ticket.name, Generation: ticket.generation}
				redeemed = append(redeemed, Redeemed{ticket.number, ticket.generation, ticket.Receipt(cursors)})
			}
		}
	}
	return redeemed, s.ticketsExpired
}

// writtenPage is a page that a transition has made its own copy of.
type writtenPage struct {
	client uint64
	index  int
	page   *ticketPage
}

func (t *transition) ticketed(o *op.Ticketed) (Result, error) {
	if o.Ticket.Slot >= op.TicketSlots {
		return Result{}, errMisfit("a client has no slot %d", o.Ticket.Slot)
	}
	result, err := t.apply(o.Op)
	if err != nil {
		return Result{}, err
	}
	ticket := storedTicket{number: o.Ticket.Number, Outcome: result.Outcome}
	if r := result.Relation; r != nil {
		ticket.generation, ticket.name = r.Generation(), r.NameSum()
	}
	t.ticketPage(o.Ticket.Client, int(o.Ticket.Slot/pageSlots))[o.Ticket.Slot%pageSlots] = ticket
	return result, nil
}

// ticketPage returns the transition's own copy of a page.
func (t *transition) ticketPage(client uint64, index int) *ticketPage {
	for _, written := range slices.Backward(t.ticketPages) {
		if written.client == client && written.index == index {
			return written.page
		}
	}
	tickets, page := &clientTickets{used: t.nextMoment()}, new(ticketPage)
	if before, known := t.Next.tickets.Get(client); known {
		tickets.pages = slices.Clone(before.pages)
		tickets.used = max(tickets.used, before.used) // as loading finds it, even if the clock has gone back
	} else {
		t.expireTickets()
	}
	if index < len(tickets.pages) && tickets.pages[index] != nil {
		*page = *tickets.pages[index]
	}
	tickets.setPage(index, page)
	t.ownTickets().Set(client, tickets)
	t.ticketPages = append(t.ticketPages, writtenPage{client, index, page})
	return page
}

func (t *transition) ownTickets() *btree.Map[uint64, *clientTickets] {
	if t.Next.tickets == t.from.tickets {
		t.Next.tickets = t.from.tickets.Copy()
	}
	return t.Next.tickets
}

// expireTickets runs for each new client, so the clients that vanished never outnumber a day's.
func (t *transition) expireTickets() {
	var idle []uint64
	limit := t.nextMoment() - timeline.Moment(TicketLife.Microseconds())
	t.Next.tickets.Scan(func(client uint64, tickets *clientTickets) bool {
		if tickets.used < limit {
			idle = append(idle, client)
			t.Next.ticketsExpired = max(t.Next.ticketsExpired, tickets.used)
		}
		return len(idle) < expiredAtATime
	})
	for _, client := range idle {
		t.forgetTickets(client)
	}
	if len(idle) > 0 {
		t.Records = append(t.Records, t.Next.expiryRecord())
	}
}

func (s *State) expiryRecord() Record {
	return Record{disk.State, stateKey(ticketsExpired, 0), fields.Append(nil, uint64(s.ticketsExpired))}
}

func (t *transition) forgetTickets(client uint64) {
	tickets, known := t.ownTickets().Delete(client)
	if !known {
		return
	}
	for index, page := range tickets.pages {
		if page != nil {
			t.put(disk.State, ticketKey(client, index), nil)
		}
	}
	t.ticketPages = slices.DeleteFunc(t.ticketPages, func(written writtenPage) bool { return written.client == client })
}

// flushTickets stores the pages that the transition wrote.
func (t *transition) flushTickets() {
	for _, written := range t.ticketPages {
		tickets, _ := t.Next.tickets.Get(written.client)
		t.put(disk.State, ticketKey(written.client, written.index), written.page.encode(tickets.used))
	}
}

func (page *ticketPage) encode(used timeline.Moment) []byte {
	value := fields.Append(make([]byte, 0, 32*pageSlots), uint64(used))
	for slot, ticket := range page {
		if ticket.number != 0 {
			value = fields.Append(value, uint64(slot), ticket.number, ticket.generation, uint64(ticket.name))
			value = ticket.appendTo(value)
		}
	}
	return value
}

func decodeTicketPage(value []byte) (page *ticketPage, used timeline.Moment, ok bool) {
	r := fields.Reader{Rest: value}
	page, used = new(ticketPage), timeline.Moment(r.Uint())
	for len(r.Rest) > 0 {
		slot := r.Uint() % pageSlots
		page[slot] = storedTicket{
			number: r.Uint(), generation: r.Uint(), name: timeline.NameSum(r.Uint()), Outcome: decodeOutcome(&r),
		}
	}
	return page, used, r.Done()
}
