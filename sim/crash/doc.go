// Package crash holds the tests of what a real store keeps when its process is killed or its files are
// damaged. It has no other code.
//
// The kill test starts at kill_test.go. It sends SIGKILL to a child process at random moments, and
// checks that nothing acknowledged is lost. kill_archive_test.go also deletes the directory, and restores
// it from an archive. cluster_test.go does that and more to the nodes of a cluster.
// The tests in damage_test.go and damage_files_test.go spoil
// leat.db and the segments, and accept only the right answers or the error corrupt. verify_test.go
// checks what leat.Verify reports, and leftovers_test.go what opening does with files that no record lists.
package crash
