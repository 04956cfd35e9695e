//go:build cgo && unix

package main

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/discovery"
	"github.com/leatdb/leat/actors/remote"
	"github.com/leatdb/leat/messages"
)

type childrenKey struct{}

func children(ts *testscript.TestScript) map[string]*child {
	return ts.Value(childrenKey{}).(map[string]*child)
}

// spawn NAME ARGS… runs leat in the background, until signal or the end of the transcript.
func spawn(ts *testscript.TestScript, _ bool, args []string) {
	var env []string
	for _, name := range []string{"TMPDIR", "LEAT_TOKEN", "LEAT_READ_TOKEN"} {
		env = append(env, name+"="+ts.Getenv(name))
	}
	c, err := startChild(ts.MkAbs("."), env, args[1:]...)
	ts.Check(err)
	ts.Defer(func() { c.end(syscall.SIGKILL) })
	children(ts)[args[0]] = c
}

// expect NAME PATTERN [VARIABLE] waits for more output that matches, and can keep the pattern's group.
func expect(ts *testscript.TestScript, _ bool, args []string) {
	group, err := children(ts)[args[0]].expect(args[1])
	ts.Check(err)
	if len(args) > 2 {
		ts.Setenv(args[2], group)
	}
}

var signals = map[string]syscall.Signal{
	"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL, "HUP": syscall.SIGHUP,
}

// send NAME INT|TERM|HUP sends a signal, and does not wait.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(children(ts)[args[0]].command.Process.Signal(signals[args[1]]))
}

// signal NAME INT|TERM|KILL|none STATUS waits for the end, and puts all that was printed in stdout.
func signalChild(ts *testscript.TestScript, _ bool, args []string) {
	c := children(ts)[args[0]]
	status := c.end(signals[args[1]])
	fmt.Fprint(ts.Stdout(), c.text())
	if strconv.Itoa(status) != args[2] {
		ts.Fatalf("the exit status is %d, want %s", status, args[2])
	}
}

// certify NAME writes NAME.pem, a certificate for 127.0.0.1 that signs itself, and NAME.key.
func certify(ts *testscript.TestScript, _ bool, args []string) {
	certificate, err := discovery.NewCertificate()
	ts.Check(err)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	ts.Check(err)
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".pem"), certificatePEM, 0o600))
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".key"), keyPEM, 0o600))
}

// http STATUS URL [HEADER VALUE] makes a GET request, and puts the body in stdout.
func httpGet(ts *testscript.TestScript, _ bool, args []string) {
	request, err := http.NewRequest(http.MethodGet, args[1], nil)
	ts.Check(err)
	if len(args) > 2 && args[2] == "Host" {
		request.Host = args[3]
	} else if len(args) > 2 {
		request.Header.Set(args[2], args[3])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
	if strconv.Itoa(response.StatusCode) != args[0] {
		ts.Fatalf("the status is %s, want %s", response.Status, args[0])
	}
}

// squat ADDRESS ARGS… runs leat while holding a port, to which it must not connect.
func squat(ts *testscript.TestScript, _ bool, args []string) {
	socket, err := net.Listen("tcp", args[0])
	ts.Check(err)
	defer socket.Close()
	var visited atomic.Bool
	go func() {
		if conn, err := socket.Accept(); err == nil {
			visited.Store(true)
			conn.Close()
		}
	}()
	ts.Check(ts.Exec("leat", args[1:]...))
	if visited.Load() {
		ts.Fatalf("leat connected to %s", args[0])
	}
}

// actor ADDRESS NAME JSON [CERTIFICATE CA] appends a row from a Proto.Actor node.
func actorAppend(ts *testscript.TestScript, _ bool, args []string) {
	security := remote.Insecure()
	if len(args) > 3 {
		certificate, err := readCertificate(ts.MkAbs(args[3]+".pem"), ts.MkAbs(args[3]+".key"))
		ts.Check(err)
		authorities, err := readAuthorities(ts.MkAbs(args[4] + ".pem"))
		ts.Check(err)
		security = remote.WithMutualTLS(*certificate, authorities)
	}
	system := quietSystem()
	node, err := remote.Start(system, "127.0.0.1:0", security)
	ts.Check(err)
	defer node.Close()
	db, err := leat.Connect(context.Background(), system, args[0], leat.WithPatience(hangLimit))
	ts.Check(err)
	defer db.Close()
	_, err = db.Append(context.Background(), args[1], messages.JSON([]byte(args[2])))
	ts.Check(err)
}

func quietSystem() *actor.ActorSystem {
	discard := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
	return actor.NewActorSystem(actor.WithLoggerFactory(discard))
}
