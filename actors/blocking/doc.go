// Package blocking lets a goroutine send a request to a store, or to the client of one, and wait for typed
// replies. Package leat and the packages that users mount on a store are built on it. It is not offered to users.
//
// A failed request gives its coded error, and a cancelled read gives its context's error. A write that may
// have been stored is never reported as merely cancelled.
//
// Start at requests.go. [Replies] is for a request that has many replies.
package blocking
