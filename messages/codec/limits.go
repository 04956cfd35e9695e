package codec

// MaxBytes keeps a batch's offsets within 32 bits, and a commit within one stored value.
const MaxBytes = 1 << 30

// The limits of a type. Past any of them the error is [fault.ErrTooLarge].
const (
	MaxColumns   = 1024 // columns in a relation, or fields in a struct
	MaxNesting   = 32   // depth of lists, structs and maps in a type
	MaxNameBytes = 255  // length of a name
)
