// Package iceberg keeps an Iceberg table in a store's archive for each stream, and for the changes of each table.
//
//	iceberg/tables.json                      what each table shows, so that an unchanged one costs no request
//	iceberg/TABLE/metadata/version-hint.text the latest N
//	iceberg/TABLE/metadata/vN.metadata.json  creating one commits it
//	iceberg/TABLE/metadata/ID-…              the copies of a snapshot that is not finished
//	iceberg/TABLE/manifests/ID-…             a snapshot's list of manifests, and its one manifest
//	iceberg/TABLE/data/ID-…                  copies of the rows that no segment can show as they are
//
// A snapshot lists the archive's own segments wherever it can, and needs no file of deletions. Its ID is a moment, and
// IDs rise. The package has no clock, goroutine or local file of its own.
//
// Start with [Tables.Publish], then plan.go and collect.go.
package iceberg
