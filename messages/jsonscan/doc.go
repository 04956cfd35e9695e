// Package jsonscan is the one JSON scanner behind appends, files and HTTP requests.
//
// It reads text in place and allocates only to undo escapes. Unlike encoding/json, it refuses invalid
// UTF-8 and halves of surrogate pairs instead of replacing them, and it leaves a number as its digits.
//
// Start with [Reader] for tokens. [Check], [Measure] and [Members] work on whole values.
package jsonscan
