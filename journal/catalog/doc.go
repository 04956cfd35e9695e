// Package catalog says what a relation is: its name, its keys, and each version of its columns.
//
// An [Entry] is immutable, and holds no rows. A column has an id that is never reused, so stored
// rows keep their meaning through any migration, and none is ever rewritten for one.
//
// Start with entry.go, then version.go.
package catalog
