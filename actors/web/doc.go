// Package web serves a store over HTTP: JSON for any language, WebSockets that follow
// and publish, transactions and workers, the protocol of leat.Dial, metrics, and a console for the browser.
// docs/reference/http.md describes the routes.
//
// Start with [NewHandler]. It admits nobody until [WithToken] or [WithAnonymous] says who,
// and refuses other sites' pages. It does not listen or do TLS: that is for the
// [net/http.Server] that it is mounted in.
//
// A client never delays a writer or another client. Each is sent to at its own pace,
// and one that takes nothing for [Limits.Stall] is cut off.
package web
