package files

import (
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/leatdb/leat/messages"
)

// hiveNull is the value by which a folder's name says NULL.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// folder is one that is named key=value, and so gives a column to the files in it.
type folder struct {
	key, value string
	null       bool
}

// foldersOf returns the unbroken run of such folders that ends at a file, from the outermost.
// A folder further up only happens to have the sign in its name.
func foldersOf(path string, options *Options) (folders []folder) {
	for _, name := range slices.Backward(strings.Split(filepath.Dir(path), string(filepath.Separator))) {
		key, value, found := strings.Cut(name, "=")
		if !found || key == "" || strings.Contains(value, "=") {
			break
		}
		key, value = unescaped(key), unescaped(value)
		folders = slices.Insert(folders, 0, folder{key, value, value == hiveNull || options.isNull([]byte(value))})
	}
	return folders
}

// unescaped undoes percent-encoding. A name such as 100% has none.
func unescaped(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

// repeated returns the folder's value for each of n rows, in a form that a column of this type reads.
func (f folder) repeated(t messages.Type, n int) arrow.Array {
	var value scalar.Scalar = scalar.NewStringScalar(f.value)
	switch truth, ok := parseBool([]byte(f.value)); {
	case f.null:
		value = scalar.ScalarNull
	case ok && t.Kind == messages.KindBoolean:
		value = scalar.NewBooleanScalar(truth)
	}
	values, _ := scalar.MakeArrayFromScalar(value, n, memory.DefaultAllocator) // it fails only for other types
	return values
}

// addFolder takes a folder's value, which is text unless another type would print it in the same way.
func (p *profile) addFolder(f folder) {
	integer, _ := strconv.ParseInt(f.value, 10, 64)
	var t instant
	switch {
	case f.null:
	case strconv.FormatInt(integer, 10) == f.value:
		p.forms |= formNumber
	case f.value == "true", f.value == "false":
		p.forms |= formBoolean
	case t.parse([]byte(f.value)) && !t.clock:
		p.forms |= formDate
	default:
		p.forms |= formText
	}
}
