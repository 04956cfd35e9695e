//go:build cgo

package web_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

// In the scoped store, each name that no token has begins with "hidden", and each row that is not ann's mentions bob.
var scopedStore = []string{
	`CREATE TABLE notes (key TEXT, id BIGINT, body TEXT, PRIMARY KEY (key, id)) KEY (key)`,
	`CREATE ATTRIBUTE TABLE moods (key TEXT, day BIGINT, body TEXT) ENTITY (key) AXIS (day)`,
	`CREATE STREAM hidden_log (key TEXT NOT NULL, n BIGINT, body TEXT) KEY (key)`,
	`CREATE TABLE hidden_table (key TEXT, id BIGINT, body TEXT, PRIMARY KEY (key, id)) KEY (key)`,
	`CREATE VIEW recent AS SELECT * FROM events WHERE n > 0`,
	`CREATE VIEW hidden_view AS SELECT * FROM events`,
	`CREATE MATERIALIZED VIEW totals AS SELECT key, count(*) AS n FROM hidden_log GROUP BY key`,
	`CREATE MATERIALIZED VIEW hidden_sums AS SELECT key, count(*) AS n FROM events GROUP BY key`,
	`CREATE TRANSFORM hidden_copying INTO hidden_copies AS SELECT key, n FROM events`,
	`CREATE SUBSCRIPTION jobs ON events WITH (shared = true)`,
	`CREATE SUBSCRIPTION hidden_work ON events WITH (shared = true)`,
	`CREATE SUBSCRIPTION mailer ON events`,
	`CREATE SUBSCRIPTION hidden_place ON events`,
	`INSERT INTO events VALUES ('ann', 1, 'ann-1'), ('bob', 1, 'bob-1'), ('ann', 2, 'ann-2')`,
	`INSERT INTO notes VALUES ('ann', 1, 'ann-1'), ('bob', 1, 'bob-1')`,
	`INSERT INTO moods VALUES ('ann', 1, 'ann-1'), ('bob', 1, 'bob-1')`,
	`INSERT INTO orders VALUES (1, 'ann'), (2, 'bob')`,
	`INSERT INTO hidden_log VALUES ('ann', 1, 'hidden'), ('bob', 1, 'hidden')`,
}

// bearerOf is a client with one token.
type bearerOf struct {
	*rig
	name, token string
	scoped      bool
	mustNotSee  []string
	client      *link.Client
}

// newScopedRig returns a rig with the scoped store, which admits nobody without a token.
func newScopedRig(t *testing.T) *rig {
	r := newRig(t, web.WithAnonymous(web.NoAccess), web.WithToken("reads-all", web.ReadOnly),
		web.WithToken("writes-all", web.ReadWrite), web.WithToken("owns-all", web.Owner))
	for _, text := range scopedStore {
		r.exec(text)
	}
	for name, key := range map[string]string{"events": "bob", "hidden_log": "ann"} {
		row := messages.JSON(fmt.Appendf(nil, `{"key":%q,"n":9,"body":"later"}`, key))
		need(r.db.Append(r.ctx, name, row, leat.At(time.Now().Add(time.Hour)), leat.Timer("of-"+key+"-in-"+name)))(r)
	}
	return r
}

func (r *rig) exec(text string) { need(r.db.Exec(r.ctx, text))(r) }

// grant makes a scoped token. The names in read and write are separated by spaces.
func (r *rig) grant(name, read, write string, keys ...messages.Key) *bearerOf {
	r.Helper()
	scope := leat.Scope{Read: strings.Fields(read), Write: strings.Fields(write), Keys: keys}
	b := &bearerOf{rig: r, name: name, scoped: true, mustNotSee: []string{"hidden"}}
	b.token = need(r.db.CreateToken(r.ctx, name, scope, 0))(r)
	if keys != nil || read == "" {
		b.mustNotSee = append(b.mustNotSee, "bob")
	}
	return b
}

func (b *bearerOf) header() string {
	if b.token == "" {
		return "Accept: */*"
	}
	return "Authorization: Bearer " + b.token
}

// result is all that a client was told, and the code of its error, if any.
type result struct {
	code messages.Code
	text string
}

var errorCode = regexp.MustCompile(`"error":\{"code":"(\w+)"`)

func resultOf(text string) result {
	if match := errorCode.FindStringSubmatch(text); match != nil {
		return result{messages.Code(match[1]), text}
	}
	return result{text: text}
}

// request makes one that is written as "METHOD PATH BODY". Of an answer that stays open it reads the first line.
func (b *bearerOf) request(text string) result {
	method, rest, _ := strings.Cut(text, " ")
	path, body, _ := strings.Cut(rest, " ")
	if method == "SOCKET" {
		return b.socket(path, body)
	}
	answer := b.send(method, path, strings.NewReader(body), b.header())
	defer func() { _ = answer.close() }()
	if answer.status == http.StatusOK && (path == "/v1/begin" || strings.HasSuffix(path, "/work")) {
		return resultOf(answer.next().text)
	}
	return resultOf(answer.text())
}

// socket opens a WebSocket and, given a frame, reads the greeting and the answer to that.
func (b *bearerOf) socket(path, frame string) result {
	s, status := b.tryDial(path, b.header())
	if status != http.StatusSwitchingProtocols {
		return b.request("GET " + path) // for the refusal's body
	}
	defer func() { _ = s.CloseNow() }()
	if frame == "" {
		return result{}
	}
	greeting := s.next().text
	s.say(frame)
	return resultOf(greeting + s.next().text)
}

func (b *bearerOf) sql(text string) result {
	return b.request("POST /v1/sql?follow=false " + statement(text))
}

// connect returns the bearer's client of the link.
func (b *bearerOf) connect() (*link.Client, error) {
	if b.client != nil {
		return b.client, nil
	}
	url := b.server.URL + prefix + link.SocketPath
	dialer := &link.SocketDialer{URL: url, Token: b.token, Client: b.server.Client()}
	client := link.NewClient(link.ClientOptions{Dial: dialer.Dial})
	b.Cleanup(func() {
		client.Shutdown()
		<-client.Closed()
		dialer.Wait()
	})
	if err := <-client.Connected(); err != nil {
		return nil, err
	}
	b.client = client
	return client, nil
}

// message sends one over the link, and reads its replies until it ends or has nothing more to say for now.
func (b *bearerOf) message(request messages.Request) (told result) {
	client, err := b.connect()
	if err == nil {
		replies := blocking.Begin(b.ctx, client, request)
		defer replies.Close()
		told.text, err = readReplies(replies)
	}
	if failure, failed := errors.AsType[*messages.Error](err); failed {
		return result{failure.Code, told.text + failure.Error()}
	}
	b.check(err)
	return told
}

func readReplies(replies *blocking.Replies) (text string, _ error) {
	for {
		reply, err := replies.Next()
		switch reply := reply.(type) {
		case *messages.Page:
			text += string(reply.Rows.Bytes())
		case *messages.Delivery:
			for _, step := range reply.Commits {
				text += string(step.Rows.Bytes()) + string(step.Old.Bytes()) + step.Reason
				if step.Marker == messages.CaughtUp {
					return text, nil
				}
			}
		case *messages.Failed, nil:
			return text, err
		default:
			last, err := json.Marshal(reply)
			return text + string(last), err
		}
	}
}

// random finds what a store makes up, in which any word may occur by chance.
var random = regexp.MustCompile(`(?i)"(cursor|token|transaction|worker|lease)":"[^"]*"`)

// checkBlind fails the test if the bearer was told something out of its scope.
func (b *bearerOf) checkBlind(what string, told result) {
	b.Helper()
	for _, word := range b.mustNotSee {
		if strings.Contains(random.ReplaceAllString(told.text, ""), word) {
			b.Errorf("%s tells %s of %s: %.1500q", what, b.name, word, told.text)
		}
	}
}
