package journal

// Chore is extents to rewrite or, if Checkpoint is set, a checkpoint to make at Through.
type Chore struct {
	Span
	Checkpoint bool
	index      *secondaryIndex // if set, the span's segment is to be given this index, and not rewritten
}

// Indexing reports whether the chore builds part of a secondary index.
func (c Chore) Indexing() bool { return c.index != nil }

// TailWeight returns about how much memory the relation's tail takes.
func (r *Relation) TailWeight() int64 { return r.tailWeight }

// TailWeight returns that of all the relations together.
func (v *View) TailWeight() int64 { return v.tailWeight }

// Overgrown reports whether commits have made a chore due.
func (r *Relation) Overgrown(sizes Sizes) bool {
	if r.Hidden {
		if _, due := r.checkpointDue(sizes, false); due {
			return true
		}
	}
	return r.tailWeight >= sizes.SealBytes
}

// Heaviest returns the relation with the largest tail.
func (v *View) Heaviest() *Relation {
	var heaviest *Relation
	v.relations.Scan(func(_ uint64, r *Relation) bool {
		if heaviest == nil || r.tailWeight > heaviest.tailWeight {
			heaviest = r
		}
		return true
	})
	return heaviest
}

// TailChore returns runs that are due to be rewritten: the first that are adjacent and
// of one version. They are due if the tail is large, if segments follow them, which
// could then be merged, or if they start at or before force. Otherwise it returns those
// that are wholly trimmed, if any are.
func (r *Relation) TailChore(sizes Sizes, force uint64) (Chore, bool) {
	if len(r.tail) == 0 {
		return Chore{}, false
	}
	first := r.tail[0]
	if r.tailWeight < sizes.SealBytes && first.First > force && r.segmentIndex(first.First) == len(r.segments) {
		if n := runIndex(r.tail, r.reclaimable()+1); n > 0 && first.First == r.Reclaimed+1 {
			return Chore{Span: Span{first.First, r.tail[n-1].Last()}}, true
		}
		return Chore{}, false
	}
	span := Span{first.First, first.Last()}
	for _, run := range r.tail[1:] {
		if run.First != span.Through+1 || run.Version != first.Version {
			break
		}
		span.Through = run.Last()
	}
	return Chore{Span: span}, true
}

// smallShare is the part of a full segment above which neighbours are not merged until they fill one.
const smallShare = 8

// FileChore returns a checkpoint that is due, or segments that are due to be rewritten: a first one that is mostly
// trimmed, or small neighbours. Unless it is to be thorough, it merges only where each row
// moves to a file at least twice as large, so that none is rewritten more than a few times.
func (r *Relation) FileChore(sizes Sizes, thorough bool) (Chore, bool) {
	if seq, due := r.checkpointDue(sizes, thorough); due {
		return Chore{Span: Span{Through: seq}, Checkpoint: true}, true
	}
	if len(r.segments) > 0 {
		s := r.segments[0]
		if trimmed := int64(r.reclaimable()+1) - int64(s.First); s.First == r.Reclaimed+1 && trimmed > 0 && (thorough || 2*trimmed > int64(s.File.Rows)) {
			return Chore{Span: Span{s.First, s.Last()}}, true
		}
	}
	for i, first := range r.segments {
		span, n, rows, largest, raw := Span{first.First, first.First - 1}, 0, 0, 0, int64(0)
		grows := true // more neighbours may yet join these
		for _, s := range r.segments[i:] {
			if rows, raw = rows+s.File.Rows, raw+s.File.Raw; s.Parted || s.Version != first.Version || s.First != span.Through+1 ||
				rows > sizes.SegmentRows || raw >= sizes.SegmentBytes {
				grows = false
				break
			}
			span.Through, n, largest = s.Last(), n+1, max(largest, s.File.Rows)
		}
		if grows && !thorough && (rows > sizes.SegmentRows/smallShare || raw > sizes.SegmentBytes/smallShare) {
			continue
		}
		if n >= 2 && (thorough || n >= sizes.MergeWays && 2*uint64(largest) <= span.Through+1-span.From) {
			return Chore{Span: span}, true
		}
	}
	for i := 0; i < len(r.Indexes) && !r.HasRows(); i++ {
		for _, s := range r.Segments() {
			if s.secondaryAt(r.Indexes[i].Generation) < 0 {
				return Chore{Span: Span{s.First, s.Last()}, index: &r.Indexes[i]}, true
			}
		}
	}
	return Chore{}, false
}
