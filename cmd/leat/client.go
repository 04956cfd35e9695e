package main

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/discovery"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/bearer"
)

// clientFlags say which server a command goes through.
type clientFlags struct {
	url, tokenFile, ca string
	patience           time.Duration
	stale              bool
}

func (f *clientFlags) declare(flags *pflag.FlagSet) {
	flags.Func("url",
		"go through the server, or read the archive, at this `URL`, in place of --dir; $LEAT_URL sets the default; "+
			"for a cluster, give its nodes' URLs with commas between them, or repeat the flag", f.addURL)
	flags.StringVar(&f.tokenFile, "token-file", "",
		"a `file` with the token for --url, or with serve's read-write tokens; else $LEAT_TOKEN")
	flags.StringVar(&f.ca, "ca", "",
		"a PEM `file` of the authorities to trust for --url; else $LEAT_CA, else the system's")
	flags.DurationVar(&f.patience, "patience", 5*time.Second, "how long to wait for a server that does not answer")
	flags.BoolVar(&f.stale, "stale", false, "only read, and take what a cluster's node has, even if it has no majority")
}

// addURL makes a repeated --url one list.
func (f *clientFlags) addURL(url string) error {
	if f.url != "" {
		f.url += ","
	}
	f.url += url
	return nil
}

// silentNodeTime is how long a client waits for a node before it tries the next.
const silentNodeTime = 3 * time.Second

// resolve checks the flags, and takes defaults from the environment. Either --dir or --url overrides $LEAT_URL.
func (f *clientFlags) resolve(given func(flag string) bool) error {
	switch {
	case given("url") && given("dir"):
		return usagef("give either --dir or --url")
	case given("url") && f.url == "":
		return usagef("--url is empty")
	case f.patience <= 0:
		return usagef("--patience must be above 0")
	case !given("url") && !given("dir"):
		f.url = os.Getenv("LEAT_URL")
	}
	if !given("patience") { // a minority of a cluster's nodes may be silent, and be tried first
		f.patience += time.Duration(strings.Count(f.url, ",")/2) * silentNodeTime
	}
	if f.ca == "" {
		f.ca = os.Getenv("LEAT_CA")
	}
	return nil
}

// reach returns the store: through the server that is named or that holds its directory, or else by opening it.
func (a *app) reach(ctx context.Context, options ...leat.Option) (*leat.DB, error) {
	if bucket.IsLocation(a.url) { // loading it may take longer than a server takes to answer
		return leat.Dial(ctx, a.url, leat.WithLogger(slog.New(notices{a})))
	}
	if a.url != "" {
		return a.dialURL(ctx)
	}
	endpoint, served := discovery.Find(a.dir)
	if !served {
		db, err := a.open(ctx, options...)
		if !errors.Is(err, messages.ErrLocked) {
			return db, err
		}
		// The lock may be held by a server that was starting, and has published its endpoint since.
		endpoint, served = discovery.Find(a.dir)
		if !served {
			return nil, err
		}
	}
	a.throughDirectory = true
	return a.dial(ctx, "https://"+endpoint.Address, leat.WithHTTPClient(discovery.Client(a.dir)))
}

func (a *app) dialURL(ctx context.Context) (*leat.DB, error) {
	tokens, err := readTokens(a.tokenFile, "LEAT_TOKEN")
	if err != nil {
		return nil, err
	}
	var options []leat.Option
	if len(tokens) > 0 {
		options = append(options, leat.WithToken(tokens[0]))
		_, a.scoped = bearer.Name(tokens[0])
	}
	if a.ca != "" {
		authorities, err := readAuthorities(a.ca)
		if err != nil {
			return nil, err
		}
		options = append(options, leat.WithTLS(&tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}))
	}
	db, err := a.dial(ctx, a.url, options...)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, amend(err, " (the authorities to trust are given with --ca or $LEAT_CA)")
	}
	if errors.Is(err, messages.ErrUnauthorized) && len(tokens) == 0 {
		return nil, amend(err, " (a token is given with --token-file or $LEAT_TOKEN, "+
			"and one that the server made is in %s in the store's directory)", tokenFileName)
	}
	if errors.Is(err, messages.ErrUnauthorized) && strings.Contains(a.url, ",") {
		return nil, amend(err, " (%s)", sameTokenAdvice)
	}
	return db, err
}

func (a *app) dial(ctx context.Context, url string, options ...leat.Option) (*leat.DB, error) {
	ctx, cancel := context.WithTimeout(ctx, a.patience)
	defer cancel()
	if a.stale {
		options = append(options, leat.WithStaleReads())
	}
	return leat.Dial(ctx, url, append(options, leat.WithPatience(a.patience), leat.WithLogger(slog.New(notices{a})))...)
}

// notices passes a connection's warnings to a command that follows changes. Other commands report only their error.
type notices struct{ app *app }

func (notices) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (n notices) Handle(_ context.Context, record slog.Record) error {
	line := strings.TrimPrefix(record.Message, "leat: ")
	for attr := range record.Attrs {
		line += ": " + attr.Value.String()
	}
	if notify := n.app.onBreak.Load(); notify != nil {
		go (*notify)(line) // in a goroutine, since the connection waits for this handler
	}
	return nil
}

func (n notices) WithAttrs([]slog.Attr) slog.Handler { return n }
func (n notices) WithGroup(string) slog.Handler      { return n }

// throughServer reports whether the store was reached by dialling.
func (a *app) throughServer() bool { return a.url != "" || a.throughDirectory }

// needDirectory refuses a command that works on the store's files, if --url is set or the directory is being served.
func (a *app) needDirectory(command, advice string) error {
	if bucket.IsLocation(a.url) {
		return messages.ErrUnsupported.Errorf("%s works on a directory, and --url only reads an archive", command)
	}
	if a.url != "" {
		return messages.ErrUnsupported.Errorf(
			"%s works on a directory, and not through a server: run it with --dir on the server's machine", command)
	}
	if _, served := discovery.Find(a.dir); served {
		return messages.ErrLocked.Errorf("the store in %q is being served, and %s needs it to itself: %s",
			a.dir, command, advice)
	}
	return nil
}
