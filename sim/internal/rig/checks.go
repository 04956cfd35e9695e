package rig

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

// OK ends the test if there is an error.
func (r *Rig) OK(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Refused checks that err has a code, and that its text has each of some words.
func (r *Rig) Refused(err error, code error, words ...string) leat.Error {
	r.Helper()
	if !errors.Is(err, code) {
		r.Fatalf("got the error %v, want %v", err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			r.Errorf("the error %q does not say %q", err, word)
		}
	}
	if coded, ok := errors.AsType[*leat.Error](err); ok {
		return *coded
	}
	return leat.Error{}
}

// Need turns a call's error into the test's failure: Need(f())(t).
func Need[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// ErrorOf keeps only the error of a call with two results.
func ErrorOf[T any](_ T, err error) error { return err }

// Same compares deeply, and takes any two empty slices as equal.
func Same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	gotValue, wantValue := reflect.ValueOf(&got).Elem(), reflect.ValueOf(&want).Elem()
	if gotValue.Kind() == reflect.Slice && gotValue.Len()+wantValue.Len() == 0 {
		return
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %.600s\nwant %.600s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// Gather returns what a sequence yields before its error, and the error.
func Gather[T any](values iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for value, err := range values {
		if err != nil {
			return all, err
		}
		all = append(all, value)
	}
	return all, nil
}
