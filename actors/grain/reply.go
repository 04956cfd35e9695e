package grain

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/leatdb/leat/messages"
)

// reply is a grain's answer, which travels as JSON.
type reply[S any] struct {
	State   *S       `json:"state,omitempty"`
	Failure *failure `json:"failure,omitempty"`
}

// failure is an error as it travels.
type failure struct {
	Text     string          `json:"text"`
	Coded    *messages.Error `json:"coded,omitempty"`
	Refusals []string        `json:"refusals,omitempty"` // the text of each that it matches
}

func encodeReply[S any](state S, cause error, refusals []error) *wrapperspb.BytesValue {
	r := reply[S]{State: &state}
	if cause != nil {
		r = reply[S]{Failure: encodeFailure(cause, refusals)}
	}
	text, err := json.Marshal(r)
	if err != nil { // The caller cannot read this as a reply, and so reports an unknown outcome.
		return wrapperspb.Bytes(nil)
	}
	return wrapperspb.Bytes(text)
}

func decodeReply[S any](response any) (r reply[S], err error) {
	text, ok := response.(*wrapperspb.BytesValue)
	if !ok {
		return r, fmt.Errorf("a %T is not a reply", response)
	}
	err = json.Unmarshal(text.GetValue(), &r)
	return r, err
}

func (r reply[S]) result(refusals []error) (state S, err error) {
	if r.State != nil {
		state = *r.State
	}
	if r.Failure != nil {
		err = r.Failure.decode(refusals)
	}
	return state, err
}

func encodeFailure(err error, refusals []error) *failure {
	if errors.Is(err, messages.ErrClosed) { // The caller has closed nothing, and another member will take over.
		err = messages.ErrUnavailable.Errorf("the grain's member is stopping: %w", err)
	}
	f := &failure{Text: err.Error()}
	f.Coded, _ = errors.AsType[*messages.Error](err)
	for _, refusal := range refusals {
		if errors.Is(err, refusal) {
			f.Refusals = append(f.Refusals, refusal.Error())
		}
	}
	return f
}

func (f *failure) decode(refusals []error) error {
	err := &remoteError{text: f.Text}
	if f.Coded != nil {
		err.causes = append(err.causes, f.Coded)
	}
	for _, refusal := range refusals {
		if slices.Contains(f.Refusals, refusal.Error()) {
			err.causes = append(err.causes, refusal)
		}
	}
	return err
}

// remoteError reads as a grain's error did, and matches its code and its refusals.
type remoteError struct {
	text   string
	causes []error
}

func (e *remoteError) Error() string   { return e.text }
func (e *remoteError) Unwrap() []error { return e.causes }
