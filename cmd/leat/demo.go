package main

import (
	"context"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/demo"
	"github.com/leatdb/leat/cmd/leat/internal/server"
)

func (a *app) demoCommand() *cobra.Command {
	var serve bool
	var f serveFlags
	command := &cobra.Command{
		Use:     "demo",
		Short:   "Show writers, a subscriber, a reopen and a query at work in a temporary store",
		Example: "  leat demo\n  leat demo --serve",
		Args:    arguments(0, 0),
	}
	flags := command.Flags()
	flags.BoolVar(&serve, "serve", false, "serve a busy temporary store, for the console to show, until Ctrl-C")
	flags.StringVar(&f.Listen, "listen", defaultListen, "the loopback `address` for --serve")
	flags.BoolVar(&f.Insecure, "insecure", false, "with --serve, "+insecureUsage)
	command.RunE = a.runE(func(ctx context.Context, _ []string) error {
		switch {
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
	s, token, err := bind(config, dir)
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
