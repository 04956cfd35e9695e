// Package pyiceberg holds the tests in which pyiceberg reads an archive's Iceberg tables. They need Python, so they are
// skipped unless `make test-archive` runs them. It has no other code.
package pyiceberg
