// Package bearer spells scoped tokens. One has its name in it, by which a store finds its row, and then a secret.
//
// It is part of the engine, and is not offered to users.
package bearer

import (
	"crypto/rand"
	"crypto/sha256"
	"strings"
)

const prefix = "leat."

// New returns a token for a name, with 128 random bits or more.
func New(name string) string { return prefix + name + "." + rand.Text() }

// Name returns the name in a token, and false if the text does not have the form of one.
func Name(token string) (string, bool) {
	rest, prefixed := strings.CutPrefix(token, prefix)
	end := strings.LastIndexByte(rest, '.')
	if !prefixed || end <= 0 {
		return "", false
	}
	return rest[:end], true
}

// Hash returns what a store keeps of a token. The secret is random, so a slow hash would add nothing.
func Hash(token string) [sha256.Size]byte { return sha256.Sum256([]byte(token)) }
