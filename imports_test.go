package leat_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const modulePath = "github.com/leatdb/leat"

// layers are the module's top-level folders, with the root package as "leat". Each may import only itself and
// those before it.
var layers = []string{"messages", "identity", "journal", "actors", "readers", "leat", "sim", "cmd", "docs"}

// libraryOwners names, for the start of a library's import path, the one package that may import it.
var libraryOwners = map[string]string{
	"go.etcd.io/bbolt":     "journal/disk",
	"go.etcd.io/raft":      "actors/cluster",
	"github.com/minio":     "journal/archive/s3",
	"github.com/twmb/avro": "actors/internal/iceberg",
	"github.com/duckdb":    "readers/internal/duck",
	"go.duckdb.org":        "readers/internal/duck",
}

// importGraph has the imports of each of the module's packages. Those are named by their folders, and other
// packages by their whole import paths.
type importGraph map[string][]string

// shortPath returns the name that an import path has in an [importGraph].
func shortPath(importPath string) string {
	if importPath == modulePath {
		return "leat"
	}
	return strings.TrimPrefix(importPath, modulePath+"/")
}

// sourceFiles returns the module's Go files other than tests, whatever their build tags. It reads each folder,
// so a cached result of a test that calls it lasts only until one of the files changes.
func sourceFiles(t *testing.T) (files []string) {
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, name == ".":
			return err
		case entry.IsDir():
			_, noModule := os.Stat(filepath.Join(name, "go.mod"))
			if noModule == nil || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".") {
				return fs.SkipDir
			}
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files = append(files, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func readImports(t *testing.T) importGraph {
	graph := importGraph{}
	for _, name := range sourceFiles(t) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		from := shortPath(path.Join(modulePath, path.Dir(name)))
		imports := graph[from]
		for _, spec := range file.Imports {
			importPath, _ := strconv.Unquote(spec.Path.Value)
			imports = append(imports, shortPath(importPath))
		}
		slices.Sort(imports)
		graph[from] = slices.Compact(imports)
	}
	return graph
}

// under reports whether a package is in a folder, or below it.
func under(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

// layerOf returns a package's place among the layers, or -1 for a package of another module.
func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return under(pkg, layer) })
}

// onlyHandlesText reports whether a package under readers depends on no part of the engine, at any remove.
func (g importGraph) onlyHandlesText(pkg string) bool {
	return !slices.ContainsFunc(g[pkg], func(to string) bool {
		if under(to, "readers") {
			return !g.onlyHandlesText(to)
		}
		return layerOf(to) > layerOf("identity") || ownerOf(to) != ""
	})
}

func ownerOf(library string) string {
	for prefix, owner := range libraryOwners {
		if under(library, prefix) {
			return owner
		}
	}
	return ""
}

// isPartOf reports whether a package is one of the parts that another puts together.
func isPartOf(pkg, whole string) bool {
	switch whole {
	case "journal": // A package for tests, such as journaltest, is built on the whole journal.
		return under(pkg, "journal") && !strings.HasSuffix(pkg, "test")
	case "actors": // The other packages under actors serve a running store, and so are built on it.
		return under(pkg, "actors/internal") || under(pkg, "actors/call") || under(pkg, "actors/plan")
	}
	return false
}

// objection returns why one package must not import another, or "" if it may.
func (g importGraph) objection(from, to string) string {
	owner := ownerOf(to)
	switch {
	case to == "go.etcd.io/raft/v3/raftpb" && (from == "actors/cluster/peerpb" || from == "sim/internal/clustertrial"):
		return "" // A node's messages carry Raft's, and the simulator looks inside them.
	case owner != "" && from != owner:
		return "only " + owner + " may use that library"
	case isPartOf(from, to):
		return "a part must not import the package that puts the parts together"
	case under(from, "actors/web") && under(to, "readers") && g.onlyHandlesText(to):
		// The one exception: the HTTP API spells keys, filters, statements and changes as the command does.
		return ""
	case layerOf(to) > layerOf(from):
		return "each of these may import only those before it: " + strings.Join(layers, ", ")
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	graph := readImports(t)
	for _, from := range slices.Sorted(maps.Keys(graph)) {
		if layerOf(from) < 0 {
			t.Errorf("%s is in none of the layers %v", from, layers)
			continue
		}
		for _, to := range graph[from] {
			if why := graph.objection(from, to); why != "" {
				t.Errorf("%s imports %s: %s", from, to, why)
			}
		}
	}
	for _, owner := range libraryOwners {
		if !slices.ContainsFunc(graph[owner], func(to string) bool { return ownerOf(to) == owner }) {
			t.Errorf("%s does not import its library, so the rule about that is out of date", owner)
		}
	}
}

func TestEachRuleOfImportsRefusesSomething(t *testing.T) {
	graph := importGraph{
		"readers/text":  {"messages", "strings"},
		"readers/live":  {"actors"},
		"readers/outer": {"readers/live"},
	}
	for _, c := range []struct {
		from, to string
		allowed  bool
	}{
		{"identity", "messages", true},
		{"messages/wire", "identity", false},
		{"actors/provider", "leat", false},
		{"actors/remote", "readers/text", false},
		{"actors/web", "readers/text", true},
		{"actors/web", "readers/outer", false},
		{"leat", "sim", false},
		{"journal/disk", "go.etcd.io/bbolt/errors", true},
		{"journal", "go.etcd.io/bbolt", false},
		{"readers", "github.com/duckdb/duckdb-go-bindings", false},
		{"journal/read", "journal", false},
		{"journal/journaltest", "journal", true},
		{"actors/internal/commit", "actors", false},
		{"actors/link", "actors", true},
	} {
		if why := graph.objection(c.from, c.to); (why == "") != c.allowed {
			t.Errorf("%s importing %s: allowed should be %v, but the objection is %q", c.from, c.to, c.allowed, why)
		}
	}
}
