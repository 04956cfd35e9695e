package segment

import (
	"encoding/binary"

	"github.com/leatdb/leat/messages"
)

// page is one leaf's share of some rows, before it is encoded.
type page struct {
	values     []byte
	defs, reps []uint8 // empty if the leaf's greatest level is 0
	present    int     // how many values there are
}

// entries counts the values and the gaps.
func (p *page) entries() int { return max(len(p.defs), p.present) }

func (p *page) addLevels(lf *leaf, def, rep uint8) {
	if lf.def > 0 {
		p.defs = append(p.defs, def)
	}
	if lf.rep > 0 {
		p.reps = append(p.reps, rep)
	}
}

func (p *page) addNumber(n uint64) {
	p.values = le.AppendUint64(p.values, n)
	p.present++
}

// emptied returns the page with no entries. It keeps its memory, unless that was mostly idle.
func (p *page) emptied() page {
	if cap(p.values)+cap(p.defs) > 2*(len(p.values)+len(p.defs))+1024 {
		return page{}
	}
	return page{values: p.values[:0], defs: p.defs[:0], reps: p.reps[:0]}
}

// shred adds a cell to the pages of a node's leaves. def is the level of what encloses it.
func (s *shape) shred(pages []page, n *node, cell []byte, def, rep uint8) {
	switch {
	case cell == nil:
		s.addGap(pages, n, def, rep)
	case n.parts == nil:
		p, lf := &pages[n.first], s.leaves[n.first]
		p.addLevels(lf, n.def, rep)
		p.values = lf.appendValue(p.values, cell)
		p.present++
	case len(cell) == 0:
		s.addGap(pages, n, n.def, rep)
	default:
		def = n.def
		if n.kind != messages.KindStruct {
			def++
		}
		for ; len(cell) > 0; rep = n.rep {
			for _, part := range n.parts {
				var inner []byte
				inner, cell = cutPart(cell)
				s.shred(pages, part, inner, def, rep)
			}
		}
	}
}

// addGap records a NULL, or an empty list or map.
func (s *shape) addGap(pages []page, n *node, def, rep uint8) {
	for i := n.first; i < n.end; i++ {
		pages[i].addLevels(s.leaves[i], def, rep)
	}
}

// cutPart splits the first part off a nested cell.
func cutPart(cell []byte) (part, rest []byte) {
	size, start := binary.Uvarint(cell)
	if size == 0 {
		return nil, cell[start:]
	}
	end := start + int(size) - 1
	return cell[start:end], cell[end:]
}
