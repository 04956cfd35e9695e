// Package tokens keeps a store's scoped tokens, and holds each request to the scope of its bearer.
//
// A request passes [Tokens.Confine] before anything else sees it. What that does not know it refuses, so a new
// kind of request or reply is closed to scoped tokens until it is added here.
//
//   - requests.go binds each name to a generation in scope, and adds the scope's keys to each selection.
//   - replies.go and status.go take out of each reply what it says of anything else.
//   - calls.go ends a token's requests when it is revoked or expires.
//   - tokens.go and grants.go create, list and revoke, and counts.go serves the metrics.
//
// Two things cannot be settled before a request is served. SQL is given a [journal.State.Narrowed] state, and the
// rows of a write are put to [journal.Scope.CheckRows] once they are encoded.
package tokens
