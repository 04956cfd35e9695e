package actors

import "github.com/leatdb/leat/actors/plan"

// This file has what a cluster's node needs of its store, to keep its own files clean and whole.

// EndReads ends the calls that keep some generations' files from before a listing, as an erasure does.
func (s *Store) EndReads(listing uint64, generations []uint64) {
	if !s.env.Hold() {
		return
	}
	defer s.env.Release()
	for _, generation := range generations {
		s.env.EndKeepers(listing, generation)
	}
}

// DropErased is [plan.Copier.DropErased] for the store's SQL, if that has any copies. Both it and gone may block.
func (s *Store) DropErased() (gone func() bool) {
	copier, copies := s.SQL.(plan.Copier)
	if !copies {
		return func() bool { return true }
	}
	if !s.env.Hold() {
		return func() bool { return false }
	}
	defer s.env.Release()
	spillsAreGone := copier.DropErased(s.journal.State())
	return func() bool {
		if !s.env.Hold() {
			return false
		}
		defer s.env.Release()
		return spillsAreGone()
	}
}

// Mended says that some files which may have been damaged are whole, so that all which they held up goes on.
func (s *Store) Mended(files []string) {
	for _, file := range files {
		s.NoteDamage(file, nil)
	}
	if s.Leader == nil {
		s.sealer.Mended()
	}
}
