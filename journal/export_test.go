package journal

var (
	HeadKey      = headKey
	Checksum     = checksum
	RunKey       = runKey
	DecodeRunKey = decodeRunKey
)

func EntryKey(generation uint64) []byte { return stateKey(entryRecord, generation) }

// StoreAnyway writes records that no entry called for, with good checksums.
func (j *Journal) StoreAnyway(records ...Record) error { return j.sync(j.State().counters, records) }
