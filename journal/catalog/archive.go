package catalog

import "time"

// Archive says where a store keeps its archive. It is zero if the store has none.
type Archive struct {
	URL string `json:"url"`
	// Writer is random, and is new each time that the store claims an archive.
	Writer uint64        `json:"writer"`
	Window time.Duration `json:"window"`
	Cache  int64         `json:"cache,omitempty"` // in bytes; 0 keeps every file on the disk
}
