package cluster

import (
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
)

// lender is the actor that answers peers' fetchers.
type lender struct {
	*Node
	offers map[string]*offer
}

// offer is a snapshot's state, which is pinned until it is withdrawn.
type offer struct {
	name     string
	state    *journal.State
	manifest []byte // nil until it is asked for
}

type withdrawal struct{ name string }

const largestChunk = 4 << 20

func (l *lender) Receive(message any) {
	switch m := message.(type) {
	case *offer:
		l.offers[m.name] = m
	case withdrawal:
		if o := l.offers[m.name]; o != nil { // a consensus that panics part way through withdraws one twice
			o.state.Unpin()
		}
		delete(l.offers, m.name)
	case *peerpb.Envelope:
		fetch := m.GetFetch()
		if fetch.Refused {
			l.noteDamage(fetch.Name)
			return
		}
		chunk := &peerpb.Chunk{Name: fetch.Name, Offset: fetch.Offset}
		chunk.Data, chunk.Total = l.read(fetch)
		l.send(m.Address, &peerpb.Envelope{To: m.From, Body: &peerpb.Envelope_Chunk{Chunk: chunk}})
	case run.Quit:
		l.lender.Stop()
		l.shipper.Close(func() { l.checker.Send(run.Quit{}) })
	}
}

// read returns what was asked for, and the size of the whole. That is 0 if it cannot be given.
func (l *lender) read(fetch *peerpb.Fetch) (data []byte, total int64) {
	sizeWithin := func(total int64) int64 { return min(fetch.Size, largestChunk, total-fetch.Offset) }
	if o := l.offers[fetch.Name]; o != nil {
		whole := o.encoded()
		if total = int64(len(whole)); fetch.Offset < 0 || sizeWithin(total) < 0 {
			return nil, 0
		}
		return whole[fetch.Offset:][:sizeWithin(total)], total
	}
	if !extent.IsFileName(fetch.Name) {
		return nil, 0
	}
	files := l.replica.Files().Disk()
	state, err := files.Stat(fetch.Name)
	if err != nil || state.Size == 0 {
		l.noteUnreadable(fetch.Name, err)
	}
	if err != nil || fetch.Offset < 0 || sizeWithin(state.Size) < 0 {
		return nil, 0
	}
	data = make([]byte, sizeWithin(state.Size))
	if err := files.ReadAt(fetch.Name, data, fetch.Offset); err != nil {
		l.noteUnreadable(fetch.Name, err)
		return nil, 0
	}
	return data, state.Size
}

func (o *offer) encoded() []byte {
	if o.manifest == nil {
		if parts, err := o.state.Manifest(); err == nil {
			o.manifest, _ = proto.Marshal(&peerpb.Manifest{Parts: parts}) // if it fails, there is none to give
		}
	}
	return o.manifest
}
