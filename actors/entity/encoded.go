package entity

import (
	"context"
	"encoding/json"

	"github.com/leatdb/leat/messages"
)

// encodedCommand is a command on its way to another program.
type encodedCommand struct {
	Key      string            `json:"key"`
	Type     string            `json:"type"`
	Command  json.RawMessage   `json:"command"`
	Once     string            `json:"once,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// Encode returns the arguments of [Entities.Do] as bytes, for another program to give to [Entities.DoEncoded].
// The command's type must be among the Behavior's Commands, and JSON must not change its value.
func (e *Entities[S, C]) Encode(key string, command C, with ...Option) ([]byte, error) {
	j := commandJob[S](key, command, with)
	if err := j.check(); err != nil {
		return nil, err
	}
	name, text, err := e.commands.encode(command)
	if err != nil {
		return nil, err
	}
	return json.Marshal(encodedCommand{Key: key, Type: name, Command: text, Once: j.Once, Metadata: j.Metadata})
}

// DoEncoded is [Entities.Do] for what [Entities.Encode] returned. A command whose type is not among the Behavior's
// Commands, or that has a field which its type lacks, is [messages.ErrUnsupported].
func (e *Entities[S, C]) DoEncoded(ctx context.Context, encoded []byte) (none S, _ error) {
	var c encodedCommand
	if err := json.Unmarshal(encoded, &c); err != nil {
		return none, messages.ErrInvalid.Errorf("the bytes are not a command that Encode returned: %w", err)
	}
	command, err := e.commands.decode(c.Type, c.Command)
	if err != nil {
		return none, err
	}
	return e.do(ctx, &job[S, C]{Do: Do[C]{Key: c.Key, Command: command, Once: c.Once, Metadata: c.Metadata}})
}
