//go:build cgo

package duck

import "context"

// AtOneTime runs some queries in one transaction, so that now() is the same in all of them.
func (c *Conn) AtOneTime(ctx context.Context, queries func() error) error {
	if err := c.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	err := queries()
	if c.Exec(context.WithoutCancel(ctx), "ROLLBACK") != nil {
		c.whenIdle(func() { c.mustClose = true }) // closing the connection ends its transaction
	}
	return err
}
