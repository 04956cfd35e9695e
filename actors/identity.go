package actors

// Identity returns a number that only the store and its copies have.
func (s *Store) Identity() uint64 { return s.journal.State().StoreID() }
