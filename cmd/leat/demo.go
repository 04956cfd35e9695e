package main

import (
	"context"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/demo"
	"github.com/leatdb/leat/cmd/leat/internal/server"
)

func (a *app) demoCommand() *cobra.Command {
	var serve, cluster bool
	var f serveFlags
	command := &cobra.Command{
		Use:     "demo",
		Short:   "Show writers, a subscriber, a reopen and a query at work in a temporary store",
		Example: "  leat demo\n  leat demo --serve\n  leat demo --cluster",
		Args:    arguments(0, 0),
	}
	flags := command.Flags()
	flags.BoolVar(&serve, "serve", false, "serve a busy temporary store, for the console to show, until Ctrl-C")
	flags.BoolVar(&cluster, "cluster", false, "run three nodes, and kill their leader under load")
	flags.StringVar(&f.Listen, "listen", defaultListen, "the loopback `address` for --serve")
	flags.BoolVar(&f.Insecure, "insecure", false, "with --serve, "+insecureUsage)
	command.RunE = a.runE(func(ctx context.Context, _ []string) error {
		switch {
		case cluster && (flags.Changed("listen") || f.Insecure):
			return usagef("--cluster takes neither --listen nor --insecure")
		case cluster:
			return a.clusterDemo(ctx, serve)
		case serve:
			return a.serveDemo(ctx, f)
		case flags.Changed("listen"):
			return usagef("--listen needs --serve")
		case f.Insecure:
			return usagef("--insecure needs --serve")
		}
		return demo.Run(ctx, a.stdout)
	})
	return command
}

func (a *app) serveDemo(ctx context.Context, f serveFlags) (err error) {
	config, err := a.serverConfig(f)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "leat-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s, token, err := bind(config, dir, "")
	if err != nil {
		return err
	}
	defer s.Close()
	db, err := leat.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer closeStore(db, &err)
	shop, err := demo.OpenShop(ctx, db)
	if err != nil {
		return err
	}
	var traffic sync.WaitGroup
	defer traffic.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	traffic.Go(func() { shop.Run(ctx, func(err error) { a.tell("-- " + err.Error()) }) })
	return s.Serve(ctx, db, dir, func(at server.Addresses) error {
		if err := a.announce(at, token); err != nil {
			return err
		}
		a.tell("Open the console in a browser, or try: leat tail clicks --key /cart --dir " + dir)
		a.tell("Ctrl-C ends the demo, and removes its store.")
		return nil
	})
}

func (a *app) clusterDemo(ctx context.Context, serve bool) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "leat-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	token, err := loadOwnToken(dir)
	if err != nil {
		return err
	}
	tour := demo.Cluster{Out: a.stdout, Program: program, Dir: dir, Token: token.text, Tell: a.tell}
	if serve {
		tour.Serving = func(urls []string) error {
			at := server.Addresses{URL: strings.Join(urls, ","), Console: urls[0] + "/"}
			if err := a.announce(at, token); err != nil {
				return err
			}
			a.tell("Each node has a console. The leader is killed again and again, until Ctrl-C ends the demo.")
			return nil
		}
	}
	return tour.Run(ctx)
}
