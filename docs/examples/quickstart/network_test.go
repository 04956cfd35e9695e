//go:build cgo

package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/remote"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

func Example_mountAndDial() {
	ctx, db, remove := temporaryStore()
	defer remove()
	mux, token := http.NewServeMux(), rand.Text()

	handler, err := web.NewHandler(db,
		web.WithToken(token, web.ReadWrite),
		web.WithAnonymous(web.ReadOnly),
		web.AllowOrigin("https://app.example.com"),
		web.AllowHost("leat.example.com"))
	check(err)
	mux.Handle("/leat/", http.StripPrefix("/leat", handler))
	server := httptest.NewServer(mux)
	defer server.Close()
	defer func() { check(handler.Shutdown(ctx)) }()

	url := server.URL + "/leat"
	client := must(leat.Dial(ctx, url, leat.WithToken(token)))
	defer client.Close()
	logs := must(leat.Declare[Line](ctx, client, "logs"))
	fmt.Println(must(logs.Append(ctx, []Line{{"s7", 1, "hello"}})).Last)
	// Output: 1
}

func Example_remoteActors() {
	ctx, store, remove := temporaryStore()
	defer remove()
	ledger, rows := must(leat.Declare[Line](ctx, store, "ledger")).Target(), []Line{{"s7", 1, "hello"}}
	certificate, authorities := selfSigned()
	secure := remote.WithMutualTLS(certificate, authorities)

	system := actor.NewActorSystem()
	node := must(remote.Start(system, "127.0.0.1:0", secure))
	defer node.Close()

	address := "127.0.0.1:0"
	listener := must(remote.Listen(store, address, secure))
	defer func() { check(listener.Shutdown(ctx)) }()
	address = listener.Addr().String()

	db := must(leat.Connect(ctx, system, address))
	defer db.Close()

	replies := make(chan messages.Reply, 1)
	system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *actor.Started:
			ctx.Request(db.PID(), &messages.Append{ID: 1, Relation: ledger, Rows: messages.Structs(rows)})
		case messages.Reply:
			replies <- m
		}
	}))
	fmt.Printf("%T\n", <-replies)
	// Output: *messages.Appended
}

func Example_attach() {
	ctx, dir, address := context.Background(), must(os.MkdirTemp("", "leat-")), "127.0.0.1:0"
	defer os.RemoveAll(dir)
	certificate, authorities := selfSigned()

	system := actor.NewActorSystem()
	node := must(remote.Start(system, address, remote.WithMutualTLS(certificate, authorities)))
	defer node.Close()
	db := must(leat.Open(ctx, dir, leat.WithActorSystem(system)))
	defer db.Close()
	gateway := must(remote.Attach(db))
	fmt.Println(gateway.Shutdown(ctx))
	// Output: <nil>
}

func selfSigned() (tls.Certificate, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	authorities := x509.NewCertPool()
	authorities.AddCert(must(x509.ParseCertificate(der)))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, authorities
}
