package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/actors/remote"
	"github.com/leatdb/leat/actors/web"
)

// Config says where to listen, and whom to admit.
type Config struct {
	Listen string
	Actors string // if empty, there is no listener for Proto.Actor nodes

	Certificate *tls.Certificate
	ClientCAs   *x509.CertPool // sign the certificates of the nodes
	// With no token of either kind nobody is admitted, or with Insecure everybody.
	WriteTokens, ReadTokens []string
	Origins, Hosts          []string
	Insecure                bool

	Logger *slog.Logger
}

// Check refuses what is unsafe or makes no sense, in the words of the command's flags.
func (c Config) Check() error {
	local, err := isLoopback("--listen", c.Listen)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(c.ReadTokens, func(token string) bool { return slices.Contains(c.WriteTokens, token) }):
		return errors.New("a read-only token is also a read-write one: give each its own")
	case !local && !c.Insecure && c.Certificate == nil:
		return fmt.Errorf("--listen %s is not a loopback address, so it needs TLS (--tls-cert and --tls-key), "+
			"or else --insecure", c.Listen)
	case c.ClientCAs != nil && (c.Actors == "" || c.Certificate == nil):
		return errors.New("--client-ca is for mutual TLS with actors, so it needs --actors, --tls-cert and --tls-key")
	case c.Actors == "":
		return nil
	}
	if _, err := isLoopback("--actors", c.Actors); err != nil {
		return err
	}
	if c.ClientCAs == nil && !c.Insecure {
		return errors.New("actors show no token, so --actors needs mutual TLS " +
			"(--tls-cert, --tls-key and --client-ca), or else --insecure, which admits whoever reaches it")
	}
	return nil
}

// HasTokens reports whether there is a token of either kind.
func (c Config) HasTokens() bool { return len(c.WriteTokens)+len(c.ReadTokens) > 0 }

func isLoopback(flag, address string) (bool, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return false, fmt.Errorf("%s %q is not of the form HOST:PORT", flag, address)
	}
	ip, _ := netip.ParseAddr(host)
	return ip.Unmap().IsLoopback() || strings.EqualFold(host, "localhost"), nil
}

func (c Config) webOptions(ownerToken string) []web.Option {
	options := []web.Option{web.WithToken(ownerToken, web.Owner),
		web.AllowOrigin(c.Origins...), web.AllowHost(c.hosts()...)}
	if c.Insecure && !c.HasTokens() {
		options = append(options, web.WithAnonymous(web.ReadWrite))
	}
	for _, token := range c.WriteTokens {
		options = append(options, web.WithToken(token, web.ReadWrite))
	}
	for _, token := range c.ReadTokens {
		options = append(options, web.WithToken(token, web.ReadOnly))
	}
	return options
}

// hosts are the names that are the server's own: those given, the one it listens at, and its certificate's.
func (c Config) hosts() []string {
	hosts := slices.Clone(c.Hosts)
	if host, _, _ := net.SplitHostPort(c.Listen); host != "" && net.ParseIP(host) == nil {
		hosts = append(hosts, host)
	}
	if c.Certificate != nil && c.Certificate.Leaf != nil {
		isWildcard := func(name string) bool { return strings.Contains(name, "*") }
		hosts = append(hosts, slices.DeleteFunc(slices.Clone(c.Certificate.Leaf.DNSNames), isWildcard)...)
	}
	return hosts
}

func (c Config) scheme() string {
	if c.Certificate != nil {
		return "https"
	}
	return "http"
}

// consoleURL returns the URL for a browser. Browsers refuse an unspecified address such as 0.0.0.0,
// so a host's name takes its place.
func (c Config) consoleURL(bound netip.AddrPort) string {
	host := bound.Addr().Unmap().String()
	if bound.Addr().Unmap().IsUnspecified() {
		names := slices.DeleteFunc(c.hosts(), func(name string) bool { return strings.ContainsAny(name, "*:") })
		host = append(names, "localhost")[0]
	}
	return c.scheme() + "://" + net.JoinHostPort(host, strconv.Itoa(int(bound.Port()))) + "/"
}

func (c Config) actorOptions() []remote.Option {
	options := []remote.Option{remote.WithLogger(c.Logger)}
	if c.ClientCAs != nil {
		options = append(options, remote.WithMutualTLS(*c.Certificate, c.ClientCAs))
	}
	if c.Insecure {
		options = append(options, remote.Insecure())
	}
	return options
}
