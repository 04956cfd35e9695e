package catalog

import (
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/journal/timeline"
)

// Archive says where a store keeps its archive. It has no URL if the store has none.
type Archive struct {
	URL string `json:"url"`
	// Writer is random, and is new each time that the store claims an archive.
	Writer uint64        `json:"writer"`
	Window time.Duration `json:"window"`
	Cache  int64         `json:"cache,omitempty"` // in bytes; 0 keeps every file on the disk
	// Origins has the URLs, a line each, of archives that may have the only copy of some files although no cache is
	// to leave them there. They are forgotten once that is no longer so.
	Origins string `json:"origins,omitempty"`
	// OriginUntil is when the archive that the store was restored from may begin to delete its files, or 0.
	OriginUntil timeline.Moment `json:"origin_until,omitempty"`
	// Restored is set from a restore until the setting is next changed by a request.
	Restored bool `json:"restored,omitempty"`
}

// Partial reports whether the disk may lack files that the store lists.
func (a Archive) Partial() bool { return a.Cache > 0 || a.Origins != "" }

// OriginURLs returns the origins.
func (a Archive) OriginURLs() []string {
	return strings.FieldsFunc(a.Origins, func(r rune) bool { return r == '\n' })
}

// WithOrigin returns the setting with one more.
func (a Archive) WithOrigin(url string) Archive {
	if urls := a.OriginURLs(); !slices.Contains(urls, url) {
		a.Origins = strings.Join(append(urls, url), "\n")
	}
	return a
}

// Sources returns the URLs at which to look for a file that the disk lacks.
func (a Archive) Sources() []string {
	if a.Partial() && a.URL != "" {
		return a.WithOrigin(a.URL).OriginURLs()
	}
	return a.OriginURLs()
}
