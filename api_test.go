package leat_test

import (
	"cmp"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const apiFile = "docs/testdata/api.txt"

var updateAPI = flag.Bool("update", false, "rewrite "+apiFile+" from the code")

// usersPackages are the folders of the packages that are offered to users. A type that several of them name
// is listed under the first.
var usersPackages = []string{
	"messages", "identity", ".", "sim", "actors/entity", "actors/grain", "actors/provider", "actors/remote",
	"actors/task", "actors/web",
}

func TestThePublicAPIIsAsListed(t *testing.T) {
	sourceFiles(t) // The go command reads these for this test, which the cache of test results cannot see.
	current := listAPI(loadUsersPackages(t))
	if *updateAPI {
		if err := os.WriteFile(apiFile, []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	text, err := os.ReadFile(apiFile)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	changes := append(linesOnlyIn(listed, current, "- "), linesOnlyIn(current, listed, "+ ")...)
	if len(changes) > 0 {
		t.Errorf("the public API differs from %s (- is gone from the code, + is new in it):\n%s\n"+
			"If that is meant, run: go test . -run PublicAPI -update\n"+
			"A line that is gone may break users' programs, and then needs an upgrade step in CHANGELOG.md.",
			apiFile, strings.Join(changes, "\n"))
	}
}

func linesOnlyIn(these, others []string, prefix string) (lines []string) {
	for _, line := range these {
		if !slices.Contains(others, line) {
			lines = append(lines, prefix+line)
		}
	}
	return lines
}

// loadUsersPackages reads the types from the compiler's export data, which is quick once the packages are built.
func loadUsersPackages(t *testing.T) (packages []*types.Package) {
	var paths []string
	for _, folder := range usersPackages {
		paths = append(paths, path.Join(modulePath, folder))
	}
	command := exec.Command("go", append([]string{"list", "-export", "-f", "{{.Export}}"}, paths...)...)
	command.Stderr = t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := strings.Split(strings.TrimSpace(string(output)), "\n")
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(importPath string) (io.ReadCloser, error) {
		return os.Open(exports[slices.Index(paths, importPath)])
	})
	for _, importPath := range paths {
		pkg, err := imports.Import(importPath)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, pkg)
	}
	return packages
}

// apiListing gathers a line for each constant, variable, function, type, field and method.
type apiListing struct {
	lines []string
	// names has the users' name for each type, by its import path and own name. So a type that is reached
	// through an alias can move within the engine, and leave the listing as it is.
	names map[string]string
}

// listAPI returns the lines in order.
func listAPI(packages []*types.Package) []string {
	var exported []types.Object
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				exported = append(exported, pkg.Scope().Lookup(name))
			}
		}
	}
	l := &apiListing{names: map[string]string{}}
	for _, object := range exported {
		if named := namedBy(object); named != nil {
			first := cmp.Or(l.names[fullName(named.Obj())], usersName(object))
			l.names[fullName(named.Obj())] = first
			l.names[fullName(object)] = first
		}
	}
	for _, object := range exported {
		l.addObject(object)
	}
	slices.Sort(l.lines)
	return l.lines
}

// namedBy returns the type of this module that an object declares or is an alias of, or nil.
func namedBy(object types.Object) *types.Named {
	_, isType := object.(*types.TypeName)
	named, ok := types.Unalias(object.Type()).(*types.Named)
	if !isType || !ok || !strings.HasPrefix(fullName(named.Obj()), modulePath) {
		return nil
	}
	return named
}

func fullName(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return object.Pkg().Path() + "." + object.Name()
}

func usersName(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }

var (
	qualifiedName = regexp.MustCompile(`[\w./-]+/[\w-]+\.\w+`)
	majorVersion  = regexp.MustCompile(`/v\d+\.`)
)

// spell writes a type with the names that users know. A type of this module that they have no name for keeps its
// folder, so that it stands out.
func (l *apiListing) spell(t types.Type) string {
	return qualifiedName.ReplaceAllStringFunc(types.TypeString(t, nil), func(name string) string {
		dots := name[:len(name)-len(strings.TrimLeft(name, "."))] // those of a variadic parameter
		name = name[len(dots):]
		if known := l.names[name]; known != "" {
			return dots + known
		}
		if strings.HasPrefix(name, modulePath+"/") {
			return dots + shortPath(name)
		}
		return dots + path.Base(majorVersion.ReplaceAllString(name, "."))
	})
}

// spellSignature leaves out the names of parameters and results, which no program depends on.
func (l *apiListing) spellSignature(signature *types.Signature) string {
	var typeParams, params, results []string
	for param := range signature.TypeParams().TypeParams() {
		typeParams = append(typeParams, param.String()+" "+l.spell(param.Constraint()))
	}
	for param := range signature.Params().Variables() {
		params = append(params, l.spell(param.Type()))
	}
	if last := len(params) - 1; signature.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	for result := range signature.Results().Variables() {
		results = append(results, l.spell(result.Type()))
	}
	text := "(" + strings.Join(params, ", ") + ") " + strings.Join(results, ", ")
	if typeParams != nil {
		text = "[" + strings.Join(typeParams, ", ") + "]" + text
	}
	return text
}

func (l *apiListing) add(name, format string, args ...any) {
	l.lines = append(l.lines, name+" "+strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (l *apiListing) addObject(object types.Object) {
	name := usersName(object)
	switch object := object.(type) {
	case *types.Const:
		l.add(name, "const %s = %s", l.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		l.add(name, "var %s", l.spell(object.Type()))
	case *types.Func:
		l.add(name, "func%s", l.spellSignature(object.Signature()))
	case *types.TypeName:
		if named := namedBy(object); named != nil && l.names[fullName(named.Obj())] == name {
			l.addType(name, named)
		} else {
			l.add(name, "type = %s", l.spell(types.Unalias(object.Type())))
		}
	}
}

func (l *apiListing) addType(name string, named *types.Named) {
	declaration := "type" + strings.TrimPrefix(l.spell(named), name) // with its type parameters
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		l.add(name, "%s struct", declaration)
		l.addFields(name, named, underlying)
	case *types.Interface:
		l.add(name, "%s interface", declaration)
		methods := slices.Collect(underlying.Methods())
		if slices.ContainsFunc(methods, func(m *types.Func) bool { return !m.Exported() }) {
			l.add(name, "has unexported methods")
		}
	default:
		l.add(name, "%s %s", declaration, l.spell(underlying))
	}
	ofValue := types.NewMethodSet(named)
	for method := range ofValue.Methods() {
		l.addMethod(name, "method", method)
	}
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if ofValue.Lookup(method.Obj().Pkg(), method.Obj().Name()) == nil {
			l.addMethod(name, "pointer method", method)
		}
	}
}

func (l *apiListing) addMethod(owner, kind string, method *types.Selection) {
	if method.Obj().Exported() {
		l.add(owner+"."+method.Obj().Name(), "%s%s", kind, l.spellSignature(method.Type().(*types.Signature)))
	}
}

// addFields lists the fields of a struct that can be selected on a type, which is that struct or embeds it.
func (l *apiListing) addFields(name string, owner types.Type, fields *types.Struct) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		selected, _, _ := types.LookupFieldOrMethod(owner, true, field.Pkg(), field.Name())
		if selected != field {
			continue // Another field of that name hides it.
		}
		if field.Exported() {
			l.add(name+"."+field.Name(), "field %s %s", l.spell(field.Type()), fields.Tag(i))
		}
		inner := field.Type()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem()
		}
		if embedded, ok := inner.Underlying().(*types.Struct); ok && field.Embedded() {
			l.addFields(name, owner, embedded)
		}
	}
}
