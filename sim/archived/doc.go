// Package archived holds the tests of a real store with an archive, in a bucket that they can make fail. It has no
// other code. Start at bucket_test.go.
package archived
