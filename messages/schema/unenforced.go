package schema

import "github.com/leatdb/leat/messages/fault"

// refuseUnenforced refuses what can be declared but would have no effect.
func (d Definition) refuseUnenforced() error {
	for _, c := range d.Columns {
		if c.Default != "" {
			return fault.ErrUnsupported.Errorf("DEFAULT is not supported by this version")
		}
	}
	for _, c := range d.Constraints {
		if c.Check != "" {
			return fault.ErrUnsupported.Errorf("CHECK is not supported by this version")
		}
	}
	return nil
}
