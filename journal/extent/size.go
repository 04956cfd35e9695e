package extent

// NewestWithin returns the first of the newest rows that fit in some bytes of storage, or the last row if none does.
// It takes the rows of one segment or run to be all of one size, and so reads nothing.
func (s *Set) NewestWithin(limit int64) uint64 {
	segments, tail := s.Segments(), s.Tail()
	for s.Bytes > limit && len(segments)+len(tail) > 0 {
		var first, last uint64
		var bytes int64
		if n, m := len(segments)-1, len(tail)-1; m < 0 || n >= 0 && segments[n].First > tail[m].Last() {
			first, last, bytes = segments[n].First, segments[n].Last(), segments[n].File.Bytes
			segments = segments[:n]
		} else {
			first, last, bytes = tail[m].Seq(0), tail[m].Last(), int64(len(tail[m].Rows.Bytes()))
			tail = tail[:m]
		}
		if bytes > limit {
			fitting := uint64(float64(last-first+1) * float64(limit) / float64(bytes))
			return max(min(last+1-fitting, s.Head.Last), s.First())
		}
		limit -= bytes
	}
	return s.First()
}
