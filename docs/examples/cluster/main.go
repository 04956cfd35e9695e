// Cluster spreads accounts over three nodes, and stops the one that leads while deposits go on.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "cluster")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	nodes, err := startBank(ctx, dir, accounts, accounts, accounts)
	if err != nil {
		return err
	}
	defer nodes.stop()

	leader, err := nodes.leader(ctx)
	if err != nil {
		return err
	}
	key := leader.anAccount()
	fmt.Println("Three nodes are up. One leads the store, and has the grain of our account.")
	for i, n := range nodes {
		account, err := n.do(ctx, key, Deposit{100}, fmt.Sprint("opening ", i))
		if err != nil {
			return err
		}
		fmt.Printf("  node %d deposits 100, and the account has %d\n", i+1, account.Cents)
	}
	others := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n == leader })
	_, err = others[0].do(ctx, key, Withdraw{900}, "rent")
	fmt.Println("  a withdrawal of 900:", err)

	fmt.Println("The other two make 20 deposits of 1 each. Half way, the leader stops.")
	if err := depositThroughStop(ctx, key, others, leader); err != nil {
		return err
	}
	fmt.Println("  the grain is on one of the two:", others[0].has(key) != others[1].has(key))
	for _, n := range others {
		if err := report(ctx, n, key); err != nil {
			return err
		}
	}
	return nil
}

func depositThroughStop(ctx context.Context, key string, tellers bank, stopped *node) error {
	group, ctx := errgroup.WithContext(ctx)
	for t, teller := range tellers {
		group.Go(func() error {
			for i := range 20 {
				if t == 0 && i == 10 { // The other teller carries on meanwhile.
					stopped.stop()
				}
				if _, err := teller.do(ctx, key, Deposit{1}, fmt.Sprintf("teller %d, deposit %d", t, i)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func report(ctx context.Context, n *node, key string) error {
	events, err := n.events(ctx, key)
	if err != nil {
		return err
	}
	account, err := n.read(ctx, key)
	if err != nil {
		return err
	}
	fmt.Printf("  a survivor finds %d events, and a balance of %d\n", len(events), account.Cents)
	return nil
}
