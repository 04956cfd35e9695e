package journal

// DigestVersion rises with any change to what [State.Digest] gives for a state, such as a new field in a record. Nodes
// compare only digests of one version.
const DigestVersion = 1

// Digest returns a hash of all that the state's entries have made, which is the same on every node that has applied
// them, however it has stored, loaded or copied the state since. It reads no file.
func (s *State) Digest() uint64 {
	digest := checksum(headKey, head{counters: s.counters}.encode())
	for _, r := range append(s.ticketRecords(), settingRecord(s.archive)) {
		digest += checksum(r.Key, r.Value)
	}
	s.eachRecord(func(r Record) { digest += checksum(r.Key, r.Value) }, true)
	return digest
}
