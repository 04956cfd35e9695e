package cluster

import (
	"bytes"
	"io"
	"slices"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
)

// fetcher is the actor that copies files from peers, or else from the archive. None gets its name here unless it has
// its checksum, so no node spreads its damage.
type fetcher struct {
	*Node
	transfers []*transfer // the first few are under way
	ticking   bool
	ticks     int
	// panicked is set once a transfer may lack its file, or have other bytes in that than in its sum.
	panicked bool
}

const (
	transfersAtOnce = 4
	chunksAhead     = 8
)

// transfer is a file to fetch, or a snapshot's manifest. One of its callbacks is called, on the consensus's goroutine.
type transfer struct {
	*peerpb.File
	sources    []string        // those that have yet to be given up on
	archive    catalog.Archive // in which to look after those, as in the node's own
	isManifest bool
	done       func(c *consensus, err error)
	loaded     func(c *consensus, state *journal.State, err error)

	begun        bool
	file         disk.NewFile
	manifest     bytes.Buffer
	sum          xxh3.Hasher
	have, asked  int64
	silent       int    // ticks since its source sent any chunk, which may be of another file
	stopDownload func() // set once it has turned to the archive
}

// To the actor.
type (
	// cancelFetch also lets go of the file, which only the fetcher can do after the last of its writing.
	cancelFetch struct{ name string }
	fetcherTick struct{}
)

func (f *fetcher) Receive(message any) {
	switch m := message.(type) {
	case *transfer:
		if m.isManifest { // it may make the files that wait needless
			f.transfers = slices.Insert(f.transfers, 0, m)
		} else {
			f.transfers = append(f.transfers, m)
		}
	case *peerpb.Envelope:
		for _, t := range f.underWay() {
			if t.asks(m.Address) {
				t.silent = 0
			}
		}
		if t := f.find(m.GetChunk().Name); t != nil && t.asks(m.Address) && !f.panicked {
			f.take(t, m.GetChunk())
		}
	case cancelFetch:
		if t := f.find(m.name); t != nil {
			f.remove(t)
		}
		if extent.IsFileName(m.name) {
			f.replica.Files().Release([]string{m.name})
		}
	case func(): // it is called after all that came before it
		m()
	case downloaded:
		if slices.Contains(f.transfers, m.transfer) {
			f.end(m.transfer, m.err)
		}
	case fetcherTick:
		f.tick()
	case run.Quit:
		defer f.lender.Send(run.Quit{}) // even after a panic
		defer f.fetcher.Stop()
		for len(f.transfers) > 0 {
			f.remove(f.transfers[0])
		}
		return
	}
	f.beginSome()
}

func (f *fetcher) find(name string) *transfer {
	if i := slices.IndexFunc(f.transfers, func(t *transfer) bool { return t.Name == name }); i >= 0 {
		return f.transfers[i]
	}
	return nil
}

func (f *fetcher) underWay() []*transfer { return f.transfers[:min(len(f.transfers), transfersAtOnce)] }

func (f *fetcher) beginSome() {
	for i := 0; i < len(f.underWay()); i++ {
		if f.Status().Halted != nil { // or closing would wait until it had read through every file that is here
			return
		}
		t := f.transfers[i]
		if !t.begun && !f.replica.Files().Leaving(t.Name) && !f.shipper.Files().Writing(t.Name) {
			f.begin(t)
			i = -1 // it may have ended
		}
	}
	if len(f.transfers) > 0 && !f.ticking {
		f.ticking = true
		f.config.Clock.AfterFunc(f.config.Tuning.Tick, func() { f.fetcher.Send(fetcherTick{}) })
	}
}

func (f *fetcher) begin(t *transfer) {
	t.begun = true
	switch {
	case !t.isManifest && !extent.IsFileName(t.Name):
		f.end(t, messages.ErrCorrupt.Errorf("a peer lists a file named %.100q", t.Name))
	case !t.isManifest && isWhole(f.replica.Files().Disk(), t.File):
		f.end(t, nil)
	default:
		f.restart(t, messages.ErrUnavailable.Errorf("there is no peer to fetch %s from", t.Name))
	}
}

// isWhole reports whether a folder has a file, with its checksum.
func isWhole(files disk.Files, file *peerpb.File) bool {
	if state, err := files.Stat(file.Name); err != nil || state.Size != file.Size {
		return false
	}
	var sum xxh3.Hasher
	buffer := make([]byte, min(file.Size, 1<<20))
	for at := int64(0); at < file.Size; at += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), file.Size-at)]
		if files.ReadAt(file.Name, buffer, at) != nil {
			return false
		}
		_, _ = sum.Write(buffer) // it never fails
	}
	return sum.Sum64() == file.Sum
}

// restart fetches all of a file from its first source, or if there is none from the archive. Otherwise it ends.
func (f *fetcher) restart(t *transfer, otherwise error) {
	t.abandon()
	if len(t.sources) == 0 {
		if t.isManifest || !f.download(t, otherwise) {
			f.end(t, otherwise)
		}
		return
	}
	t.sum.Reset()
	t.have, t.asked, t.silent = 0, 0, 0
	if !t.isManifest {
		var err error
		if t.file, err = f.shipper.Files().Create(t.Name); err != nil {
			f.end(t, err)
			return
		}
	}
	f.ask(t)
}

func (f *fetcher) nextSource(t *transfer, format string) {
	err := messages.ErrUnavailable.Errorf(format, t.sources[0], t.Name)
	t.sources = t.sources[1:]
	f.restart(t, err)
}

// refuse tells a source that its copy is damaged, so that it fetches one too.
func (f *fetcher) refuse(t *transfer) {
	f.env.Reach("damaged file refused")
	f.sendFetch(t, &peerpb.Fetch{Refused: true})
	f.nextSource(t, "%s has a damaged copy of %s")
}

func (f *fetcher) ask(t *transfer) {
	size := f.config.Tuning.ChunkBytes
	// A manifest's size comes with its first chunk.
	for t.asked < min(t.have+chunksAhead*size, max(t.Size, 1)) {
		f.sendFetch(t, &peerpb.Fetch{Offset: t.asked, Size: size})
		t.asked += size
	}
}

func (f *fetcher) sendFetch(t *transfer, fetch *peerpb.Fetch) {
	fetch.Name = t.Name
	f.send(t.sources[0], &peerpb.Envelope{Body: &peerpb.Envelope_Fetch{Fetch: fetch}})
}

func (f *fetcher) take(t *transfer, chunk *peerpb.Chunk) {
	if t.isManifest && t.have == 0 {
		t.Size = chunk.Total
	}
	if chunk.Total == 0 {
		f.nextSource(t, "%s does not have %s")
		return
	}
	if chunk.Total != t.Size {
		f.refuse(t)
		return
	}
	if chunk.Offset != t.have {
		return
	}
	if len(chunk.Data) == 0 { // see tick
		t.asked = t.have
		f.ask(t)
		return
	}
	var to io.Writer = &t.manifest
	if !t.isManifest {
		to = io.MultiWriter(t.file, &t.sum)
	}
	_, err := to.Write(chunk.Data)
	t.have += int64(len(chunk.Data))
	switch {
	case err != nil:
		f.end(t, err)
	case t.have < t.Size:
		f.ask(t)
	case t.isManifest:
		f.end(t, nil)
	case t.sum.Sum64() != t.Sum:
		f.refuse(t)
	default:
		f.end(t, t.file.Commit())
	}
}

// tick looks for lost chunks by asking for an empty one, which comes after all that were asked for before. To ask for
// those again would swamp a link that is only slow. In the end it gives up on a source that says nothing, unless that
// is the leader, which may still be encoding a manifest.
func (f *fetcher) tick() {
	f.ticking, f.ticks = false, f.ticks+1
	for _, t := range slices.Clone(f.underWay()) {
		if !t.awaitsPeer() {
			continue
		}
		if t.silent++; t.silent > 3*f.config.Tuning.Election && !t.isManifest {
			f.nextSource(t, "%s does not send %s")
		} else if f.ticks%f.config.Tuning.Gossip == 0 {
			f.sendFetch(t, &peerpb.Fetch{Offset: t.have})
		}
	}
}

func (f *fetcher) end(t *transfer, err error) {
	f.remove(t)
	if !t.isManifest {
		f.tell(func(c *consensus) { t.done(c, err) })
		return
	}
	var state *journal.State
	var manifest peerpb.Manifest
	if err == nil {
		err = proto.Unmarshal(t.manifest.Bytes(), &manifest)
	}
	if t.manifest = (bytes.Buffer{}); err == nil {
		state, err = f.replica.Load(manifest.Parts)
	}
	f.tell(func(c *consensus) { t.loaded(c, state, err) })
}

func (f *fetcher) remove(t *transfer) {
	t.abandon()
	// It is mostly near the front, with all of a store's files behind it.
	copy(f.transfers[1:], f.transfers[:slices.Index(f.transfers, t)])
	f.transfers[0], f.transfers = nil, f.transfers[1:]
}

func (t *transfer) awaitsPeer() bool { return t.begun && len(t.sources) > 0 }

func (t *transfer) asks(address string) bool { return t.awaitsPeer() && t.sources[0] == address }

func (t *transfer) abandon() {
	if t.stopDownload != nil {
		t.stopDownload()
	}
	if t.file != nil {
		t.file.Abandon()
		t.file = nil
	}
}
