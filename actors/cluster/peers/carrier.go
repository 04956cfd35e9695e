package peers

import (
	"context"
	"log/slog"
	"net"

	"github.com/leatdb/leat/actors/cluster/peerpb"
)

// Carrier is what a node needs of a [Network].
type Carrier interface {
	Addr() net.Addr
	Send(address string, e *peerpb.Envelope)
	Trouble(address string) error
	Serve(to Receiver)
	Close()
}

type carrierKey struct{}

// WithCarrier has the node that is opened under a context use a carrier, and open no socket. Tests in a synctest
// bubble need that.
func WithCarrier(ctx context.Context, carrier Carrier) context.Context {
	return context.WithValue(ctx, carrierKey{}, carrier)
}

// Open returns the context's carrier or, as there usually is none, does as [Listen].
func Open(ctx context.Context, address string, certs *Certs, logger *slog.Logger) (Carrier, error) {
	if carrier, given := ctx.Value(carrierKey{}).(Carrier); given {
		return carrier, nil
	}
	network, err := Listen(address, certs, logger)
	if err != nil {
		return nil, err
	}
	return network, nil
}
