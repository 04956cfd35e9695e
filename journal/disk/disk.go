// Package disk owns a store's directory: its lock, its ordered records, which change in synced
// transactions, and its folder of immutable files. What a call reports as done survives a power
// cut, and a damaged file is refused with an error and never causes a panic.
//
// [Open] gives the real [Disk], on bbolt, and the simulator has another. Package disktest holds
// both to one behaviour. Start with disk.go and files.go, which have the interfaces, then bolt.go.
//
// It is part of the engine, and is not offered to users.
package disk

// Bucket is a set of records, ordered by key.
type Bucket uint8

// The buckets.
const (
	Head  Bucket = iota // one small record, rewritten by every transaction
	State               // the catalog, epochs and marks
	Log                 // runs of recent rows, added at the end
)

// Buckets lists every bucket, in order.
var Buckets = [...]Bucket{Head, State, Log}

func (b Bucket) String() string { return [...]string{"head", "state", "log"}[b] }

// Disk is one store's storage. One goroutine at a time calls its methods.
type Disk interface {
	// Load visits every record, in order of bucket and key. The slices are valid
	// only during the call, and the caller must check their contents for damage.
	Load(visit func(bucket Bucket, key, value []byte) error) error

	// Update applies all that change does or none of it, and returns nil only once
	// that is synced. After [ErrFull] nothing has changed. After any other result, the transaction
	// may or may not be there when the disk is next opened. change may be called twice.
	Update(change func(Tx) error) error

	// Scrub takes one short step of a scrub, and begins one if none is under way. Transactions may come between the
	// steps. Once it is done, nothing is left of the values that were deleted or replaced before it began, and their
	// space is free. An error ends it, and changes no record.
	Scrub() (done bool, err error)
	// Size returns about the bytes that the records take, with the space that a scrub would free.
	Size() int64

	// Any goroutine may call these three.

	// Files returns the store's files.
	Files() Files
	// Space measures the room on the disk.
	Space() Space
	// Full is Space().Full(), but costs next to nothing while the last measure found room.
	Full() bool

	Close() error
}

// Tx is a transaction in progress. Slices given to it must not change until it ends.
type Tx interface {
	// Get returns a record's value, or nil. It is valid until the transaction ends.
	Get(bucket Bucket, key []byte) []byte
	Put(bucket Bucket, key, value []byte) error
	Delete(bucket Bucket, key []byte) error
}
