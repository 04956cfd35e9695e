// Package peerpb is the encoding of what a cluster's nodes send each other, and of what each stores about itself.
//
// It is part of the engine, and is not offered to users.
package peerpb
