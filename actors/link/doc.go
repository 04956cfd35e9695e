// Package link is the one client and the one server of the protocol in package wire. It is part
// of the engine: users reach it through leat.Dial, leat.Connect, and packages web and remote.
//
// Neither end does any I/O. Each connection is a [Conn], whose frames a carrier moves: a
// WebSocket (socket.go), Proto.Actor messages (gateway.go), or the simulator's network. A carrier
// may lose, repeat, delay and reorder frames. A Conn ignores a repeat and breaks at a gap, so above
// it there is one fault only: the connection is over, and some suffix of it never arrived.
//
// A write is stored exactly once across that, because of three things:
//
//   - It carries a ticket, which the store keeps in the write's own transaction.
//   - A server welcomes a client's new connection only once the old one is closed and each of its
//     writes is settled (session.go). A frame of the old one is never taken after that.
//   - The welcome lists the client's stored tickets. Those writes are done, and the others never
//     will be, so the client sends them again (reconnect.go).
//
// In a cluster that holds across nodes, because only the leader welcomes. A follower relays the hello and
// every write to it (relay.go), and it says nothing until it knows that it still leads (gate.go).
//
// Start reading at conn.go, then client.go.
package link
