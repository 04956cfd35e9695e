package demo

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leatdb/leat"
)

// node is a run of `leat serve`, which can be killed and started again.
type node struct {
	name, client, peer string
	args               []string
	kill               func() // returns once the process has ended
}

func (n *node) url() string { return "http://" + n.client }

// command returns a run of the program that has none of the user's settings.
func (c *Cluster) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, c.Program, args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LEAT_") })
	command.Env = append(command.Env, "LEAT_TOKEN="+c.Token)
	return command
}

// planNodes makes the certificates, and gives each node its flags.
func (c *Cluster) planNodes(ctx context.Context) error {
	certs := filepath.Join(c.Dir, "certs")
	if output, err := c.command(ctx, "cluster", "certs", certs).CombinedOutput(); err != nil {
		return leat.ErrUnavailable.Errorf("cannot make the nodes' certificates: %w: %s", err, output)
	}
	names := []string{"a", "b", "c"}
	addresses, err := freeAddresses(2 * len(names))
	if err != nil {
		return err
	}
	for i, name := range names {
		n := &node{name: name, client: addresses[2*i], peer: addresses[2*i+1], kill: func() {}}
		n.args = []string{
			"serve", "--dir", filepath.Join(c.Dir, name), "--listen", n.client,
			"--peer-listen", n.peer, "--peer-certs", certs,
		}
		if i > 0 {
			n.args = append(n.args, "--join", c.nodes[0].peer)
		}
		c.nodes = append(c.nodes, n)
	}
	return nil
}

// freeAddresses returns loopback addresses at which nothing listens.
func freeAddresses(n int) ([]string, error) {
	if n == 0 {
		return nil, nil
	}
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, leat.ErrUnavailable.Errorf("cannot listen on loopback: %w", err)
	}
	defer socket.Close() // only after the rest are chosen, so that they differ
	rest, err := freeAddresses(n - 1)
	return append(rest, socket.Addr().String()), err
}

// start runs a node. If that ends without being killed, so does the demo.
func (c *Cluster) start(ctx context.Context, n *node) error {
	ctx, cancel := context.WithCancel(ctx)
	var output bytes.Buffer
	command := c.command(ctx, n.args...)
	command.Stderr = &output
	if err := command.Start(); err != nil {
		cancel()
		return fmt.Errorf("cannot start node %s: %w", n.name, err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := command.Wait()
		if err != nil && ctx.Err() == nil { // Ctrl-C reaches the nodes too, and they then end with no error
			c.fail(leat.ErrUnavailable.Errorf("node %s has ended (%w): %s", n.name, err, lastLine(output.String())))
		}
	}()
	n.kill = func() {
		cancel()
		<-ended
	}
	return nil
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}
