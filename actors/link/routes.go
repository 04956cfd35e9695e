package link

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

// Route is the way to one node of a cluster.
type Route struct {
	Name string // for errors
	// Dial starts to carry a new connection to the node. It must not block.
	Dial func(*Conn)
}

// The pause between one round of the routes and the next grows between these.
const (
	firstPause   = 5 * time.Millisecond
	longestPause = time.Second
)

// leaveRoute moves on to the next route, and reports whether each has now failed since the last welcome.
func (c *Client) leaveRoute(cause *messages.Error) (allFailed bool) {
	c.failures[c.route] = cause
	c.route = (c.route + 1) % len(c.failures)
	return !slices.Contains(c.failures, nil)
}

// electionTime is how long a first connection is tried again, once a server has said that it is unavailable.
const electionTime = 3 * time.Second

// awaitElection keeps a client from failing only because it began during a change of leader. An address where nothing
// answers still fails at once.
func (c *Client) awaitElection(conn *Conn, cause *messages.Error) {
	if c.reported || c.awaitedElection || cause.Code != messages.ErrUnavailable || !conn.wasEndedByPeer() {
		return
	}
	c.awaitsElection, c.awaitedElection = true, true
	c.after(electionTime, func() { c.awaitsElection = false })
}

// dialAgain tries the next route, at once unless that begins a new round.
func (c *Client) dialAgain() {
	if c.route != 0 {
		c.dial()
		return
	}
	growth := c.pause
	if c.store != 0 { // A cluster is soon back, and this keeps the pause a small part of the outage so far.
		growth /= 8
	}
	c.pause = min(max(c.pause+growth, firstPause), longestPause)
	c.pausing = true
	jitter := time.Duration(c.options.Tuning.Random() % uint64(c.pause/2))
	c.after(c.pause/2+jitter, func() {
		c.pausing = false
		if len(c.calls) > 0 || !c.reported {
			c.dial()
		}
	})
	c.startPatience()
}

// firstFailure returns why no route gave a first connection. One that the user must mend is given alone.
func (c *Client) firstFailure() *messages.Error {
	for _, failure := range c.failures {
		if failure != nil && (len(c.failures) == 1 || !isPassing(failure)) {
			return failure
		}
	}
	return messages.ErrUnavailable.Errorf("no server takes the connection: %s", c.trouble())
}

// Trouble says why the routes that were tried since the last connection have failed. It is empty if none has.
func (c *Client) Trouble() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trouble()
}

func (c *Client) trouble() string {
	var causes []string
	for i, failure := range c.failures {
		if failure == nil {
			continue
		}
		cause := cmp.Or(failure.Message, string(failure.Code))
		if len(c.failures) > 1 {
			cause = c.options.Routes[i].Name + ": " + cause
		}
		causes = append(causes, cause)
	}
	return strings.Join(causes, "; ")
}
