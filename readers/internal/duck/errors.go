//go:build cgo

package duck

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/leatdb/leat/messages"
)

// The causes behind a failure that callers tell apart.
var (
	// ErrConversion is behind a value that a cast refused.
	ErrConversion = errors.New("conversion")
	errBinding    = errors.New("binding")
)

// reason is an error whose text is DuckDB's message, and which wraps one of the causes above.
type reason struct {
	text  string
	class error
}

func (r reason) Error() string { return r.text }
func (r reason) Unwrap() error { return r.class }

// These find advice in DuckDB's messages that the sandbox does not allow anyone to follow.
var (
	inExtension = regexp.MustCompile(
		`^[\w ]+ with name (".*") is not in the catalog, but it exists in the (\w+) extension`)
	settingAdvice = regexp.MustCompile(`(?s)(, or|\.\s+Use) "?SET [a-z_]+(=| TO ).*`)
)

// lackOfMemory finds a lack of memory that DuckDB reports under another class of error, as it does in a commit.
var lackOfMemory = regexp.MustCompile(`failed to (allocate|pin|offload)`)

// failure gives a code to an error of DuckDB's, which reads "Class Error: message".
func (db *DB) failure(text string) error {
	// The excerpt at the end is of the text that DuckDB ran, which is not the user's.
	if excerpt := strings.LastIndex(text, "\n\nLINE "); excerpt >= 0 {
		text = text[:excerpt]
	}
	class, message, classed := strings.Cut(text, " Error: ")
	if !classed {
		message = text
	}
	if missing := inExtension.FindStringSubmatch(message); missing != nil && class == "Catalog" {
		return messages.ErrUnsupported.Errorf("%s needs DuckDB's %s extension, and SQL cannot load extensions",
			missing[1], missing[2])
	}
	if refusal, costly := strings.CutPrefix(message, tooCostly); costly {
		return messages.ErrTooLarge.Errorf("%s", oneLine(refusal))
	}
	if strings.HasPrefix(message, "Max expression depth") {
		return messages.ErrTooLarge.Errorf("the query nests too deeply")
	}
	message = fewerOverloads(settingAdvice.ReplaceAllString(message, ""))
	if class != "Conversion" && db.mentionsFile(message) {
		if class == "IO" || class == "Permission" {
			return messages.ErrUnavailable.Errorf("cannot read a segment: %s", oneLine(message))
		}
		return messages.ErrCorrupt.Errorf("DuckDB cannot decode a segment: %s", oneLine(message))
	}
	switch class {
	case "Out of Memory":
		return db.errOutOfMemory()
	case "IO":
		return messages.ErrUnavailable.Errorf("the query could not spill to disk: %s", oneLine(message))
	case "INTERNAL", "FATAL":
		summary, _, _ := strings.Cut(message, "\n")
		return messages.ErrUnsupported.Errorf("the query ran into a fault in DuckDB: %s", summary)
	case "Not implemented":
		return messages.ErrUnsupported.Errorf("%s", oneLine(message))
	case "TransactionContext", "INTERRUPT", "Connection":
		if lackOfMemory.MatchString(message) {
			return db.errOutOfMemory()
		}
		return messages.ErrUnavailable.Errorf("%s", oneLine(message))
	case "Conversion", "Invalid Input", "Out of Range":
		return messages.ErrInvalid.Errorf("%w", reason{oneLine(message), ErrConversion})
	case "Binder":
		return messages.ErrInvalid.Errorf("%w", reason{oneLine(message), errBinding})
	}
	return messages.ErrInvalid.Errorf("%s", oneLine(message))
}

// mentionsFile reports whether a message names a file in [Config.FileDir].
func (db *DB) mentionsFile(message string) bool {
	return db.config.FileDir != "" && strings.Contains(message, db.config.FileDir+string(filepath.Separator))
}

func (db *DB) errOutOfMemory() error {
	return messages.ErrTooLarge.Errorf("the query needs more than the SQL memory limit of %d bytes, "+
		"even with spilling to disk: narrow it, or raise the limit", db.config.Memory)
}

// fewerOverloads shortens the list that ends a message about a function's arguments. The list for + has dozens.
func fewerOverloads(message string) string {
	const heading, most = "Candidate functions:\n", 4
	start, list, found := strings.Cut(message, heading)
	if !found {
		return message
	}
	overloads := strings.Split(strings.TrimSpace(list), "\n")
	if len(overloads) > most+1 {
		overloads = append(overloads[:most], fmt.Sprintf("and %d more", len(overloads)-most))
	}
	return start + heading + strings.Join(overloads, ";\n")
}

// maxMessageBytes bounds a message, which may quote a value.
const maxMessageBytes = 2000

func oneLine(message string) string {
	var lines []string
	for line := range strings.Lines(message) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	joined := strings.Join(lines, " ")
	if len(joined) > maxMessageBytes {
		return strings.ToValidUTF8(joined[:maxMessageBytes], "") + "…"
	}
	return joined
}
