//go:build cgo

package duck

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

// globs spells each character that DuckDB expands in a path as a pattern for itself alone.
var globs = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// maxFileNesting is low because the time that read_parquet takes doubles with each level of lists.
const maxFileNesting = 12

// ReadsFile reports whether DuckDB can read a file in [Config.FileDir] that has some columns.
func (db *DB) ReadsFile(columns *messages.Schema) bool {
	isTooDeep := func(c messages.Column) bool { return nesting(c.Type) > maxFileNesting }
	return db.namesFiles() && !slices.ContainsFunc(columns.Columns(), isTooDeep)
}

func nesting(t messages.Type) (levels int) {
	for _, f := range t.Fields {
		levels = max(levels, 1+nesting(f.Type))
	}
	return levels
}

// namesFiles reports whether DuckDB can be told the name of [Config.FileDir]. SQL text is
// UTF-8, and in a pattern a backslash is a separator on every system.
func (db *DB) namesFiles() bool {
	dir := filepath.ToSlash(db.config.FileDir)
	return dir != "" && utf8.ValidString(dir) && (globs.Replace(dir) == dir || !strings.Contains(dir, `\`))
}

// allowFiles returns the statement that lets DuckDB read [Config.FileDir], if it can.
// DuckDB checks a pattern against the list, and then each file that it matches.
func (db *DB) allowFiles() string {
	if !db.namesFiles() {
		return ""
	}
	dir := db.config.FileDir + string(filepath.Separator)
	return fmt.Sprintf("SET GLOBAL allowed_directories = [%s, %s];", quoteText(dir), quoteText(globs.Replace(dir)))
}

// ReadParquet returns the call that reads exactly some files in [Config.FileDir], in order.
// It has the first file's columns, and the hidden file_index and file_row_number.
func ReadParquet(paths []string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = quoteText(globs.Replace(path))
	}
	return "read_parquet([" + strings.Join(quoted, ", ") + "], hive_partitioning = false)"
}
