// Package conformance holds the tests of package leat's API, which run on a real store. It has no
// other code.
//
// A test that uses rig.EachWay runs three times, over leat.Open, leat.Dial and leat.Connect, so the
// three must give the same answers and the same errors. Each file covers one part of the API: start at
// append_test.go. Four files check something wider:
//
//   - fixture_test.go: a store that was written in the first format still opens and works.
//   - linearizability_test.go: concurrent calls behave as if they were made one at a time.
//   - paths_test.go: each type's edge values mean the same through Go, JSON, Arrow, CSV and SQL.
//   - table_model_test.go: a table agrees with a simple model of it, under random writes.
package conformance
