package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/server"
	"github.com/leatdb/leat/messages"
)

const (
	defaultListen = "127.0.0.1:7420"
	insecureUsage = "need no TLS, and make no token: with none given, whoever reaches the server may read and write"
)

type serveFlags struct {
	server.Config
	certificate, key, clientCA, readTokenFile string
	cluster                                   leat.Cluster
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the store over HTTP and WebSocket, with a console, and to Proto.Actor nodes",
		Example: `  leat serve --dir data
  leat serve --listen :7420 --tls-cert cert.pem --tls-key key.pem --token-file writers --read-token-file readers
  leat serve --dir b --token-file token --peer-listen host2:7422 --peer-certs certs --join host1:7422`,
		Args: arguments(0, 0),
	}
	flags := command.Flags()
	flags.StringVar(&f.Listen, "listen", defaultListen, "the `address` for HTTP and WebSocket")
	flags.StringVar(&f.Actors, "actors", "", "also listen for Proto.Actor nodes at this `address`")
	flags.StringVar(&f.certificate, "tls-cert", "", "a PEM `file` with the server's certificate chain")
	flags.StringVar(&f.key, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&f.clientCA, "client-ca", "",
		"a PEM `file` of the authorities that sign the certificates of nodes, for mutual TLS on --actors")
	flags.StringVar(&f.readTokenFile, "read-token-file", "",
		"a `file` of read-only tokens, one to a line; else $LEAT_READ_TOKEN")
	flags.StringSliceVar(&f.Origins, "allow-origin", nil, "admit the web pages of this `origin`; repeat for more")
	flags.StringSliceVar(&f.Hosts, "allow-host", nil, "answer to this host `name` too; repeat for more")
	flags.BoolVar(&f.Insecure, "insecure", false, insecureUsage)
	flags.StringVar(&f.cluster.Listen, "peer-listen", "",
		"run as a node of a cluster, with this `address` for its peers")
	flags.StringVar(&f.cluster.Address, "peer-address", "", "the `address` that peers dial, if it is not --peer-listen")
	flags.StringVar(&f.cluster.Certs, "peer-certs", "", "the `folder` that leat cluster certs has made, or a copy")
	flags.StringSliceVar(&f.cluster.Join, "join", nil,
		"with an empty directory, join the cluster of the node at this peer `address`; repeat for more")
	command.RunE = a.runE(func(ctx context.Context, _ []string) error {
		if flags.Changed("url") {
			return usagef("serve takes --listen, and not --url")
		}
		if a.stale {
			return usagef("--stale is for the commands that read")
		}
		// An empty value, as from a script's unset variable, must not turn off tokens or TLS, or found a cluster.
		for _, name := range []string{
			"token-file", "read-token-file", "tls-cert", "tls-key", "client-ca", "peer-listen", "peer-address", "join",
		} {
			if flag := flags.Lookup(name); flag.Changed && strings.Trim(flag.Value.String(), "[]") == "" {
				return usagef("--%s is empty", name)
			}
		}
		if err := checkPeerFlags(f.cluster); err != nil {
			return err
		}
		a.url = ""
		return a.serve(ctx, f)
	})
	return command
}

func (a *app) serve(ctx context.Context, f serveFlags) (err error) {
	config, err := a.serverConfig(f)
	if err != nil {
		return err
	}
	if err := a.needDirectory("serve", "use that server, or stop it first"); err != nil {
		return err
	}
	s, token, err := bind(config, a.dir, f.cluster.Certs)
	if err != nil {
		return err
	}
	defer s.Close()
	hangUps := make(chan os.Signal, 1) // one that comes while the store opens waits here
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)
	serveUntil := func(ctx context.Context, db *leat.DB) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		return s.Serve(ctx, db, a.dir, func(at server.Addresses) error {
			err := a.announce(at, token)
			if err == nil {
				go a.reloadOn(ctx, hangUps, s, f, token)
			}
			return err
		})
	}
	if f.cluster.Listen != "" {
		return a.serveNode(ctx, f.cluster, token, serveUntil)
	}
	work := func(db *leat.DB) error { return serveUntil(ctx, db) }
	db, err := leat.Open(ctx, a.dir, leat.MustExist(), leat.WithLogger(config.Logger))
	if errors.Is(err, messages.ErrNotFound) {
		return a.withNewStore(ctx, work, leat.WithLogger(config.Logger))
	}
	if err != nil {
		return err
	}
	defer closeStore(db, &err)
	return work(db)
}

// bind takes a server's addresses. If there is no token and no --insecure, it gives the server the
// token of the store's directory, and returns that too. certs is a node's folder, or empty.
func bind(config server.Config, dir, certs string) (s *server.Server, token *ownToken, err error) {
	if !config.HasTokens() && !config.Insecure {
		if token, err = loadOwnToken(dir); err != nil {
			return nil, nil, err
		}
		if err := token.shareWith(certs); err != nil {
			return nil, nil, err
		}
		config.WriteTokens = []string{token.text}
	}
	s, err = server.Bind(config)
	return s, token, err
}

// serverConfig reads the files that the flags name, and checks the whole.
func (a *app) serverConfig(f serveFlags) (c server.Config, err error) {
	c = f.Config
	c.Logger = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if (f.certificate == "") != (f.key == "") {
		return c, usagef("give both --tls-cert and --tls-key")
	}
	if c.WriteTokens, err = readTokens(a.tokenFile, "LEAT_TOKEN"); err != nil {
		return c, err
	}
	if c.ReadTokens, err = readTokens(f.readTokenFile, "LEAT_READ_TOKEN"); err != nil {
		return c, err
	}
	if f.certificate != "" {
		if c.Certificate, err = readCertificate(f.certificate, f.key); err != nil {
			return c, err
		}
	}
	if f.clientCA != "" {
		if c.ClientCAs, err = readAuthorities(f.clientCA); err != nil {
			return c, err
		}
	}
	if err := c.Check(); err != nil {
		return c, usageError{err}
	}
	return c, nil
}

// announce prints the line with the URL last: a script can take it as the sign that all is ready.
// The server's own token, if it has one, is saved only now, so that a failure to start leaves nothing behind.
func (a *app) announce(at server.Addresses, token *ownToken) error {
	if token != nil {
		if err := token.save(); err != nil {
			return err
		}
		console := at.Console
		if !isSharedLog(a.stderr) {
			console += "#token=" + url.QueryEscape(token.text)
		}
		a.tell("token in " + token.path)
		a.tell("console at " + console)
	}
	if at.Peers != "" {
		fmt.Fprintln(a.stdout, "peers at", at.Peers)
	}
	if at.Actors != "" {
		fmt.Fprintln(a.stdout, "actors at", at.Actors)
	}
	fmt.Fprintln(a.stdout, "serving at", at.URL)
	return nil
}
