package web_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

type document struct {
	Paths      map[string]map[string]struct{ Security *[]any }
	Components struct {
		Schemas map[string]struct{ Properties map[string]any }
	}
}

func (r *rig) document() (d document) {
	r.check(json.Unmarshal([]byte(r.get("/openapi.json").ok().text()), &d))
	return d
}

func TestOpenAPIHasEveryRouteAndNoOther(t *testing.T) {
	r := newRig(t, web.WithAnonymous(web.NoAccess))
	var described []string
	for path, methods := range r.document().Paths {
		for method, operation := range methods {
			if needsNoToken := operation.Security != nil; needsNoToken {
				r.send(strings.ToUpper(method), path, nil).ok()
			} else {
				described = append(described, strings.ToUpper(method)+" "+path)
			}
		}
	}
	same(r, "the routes", slices.Sorted(slices.Values(described)), slices.Sorted(slices.Values(web.RouteNames())))
}

// A route that ignored a parameter would answer nonsense in it as it answers without.
func TestEachRouteReadsEveryParameterThatOpenAPIGivesIt(t *testing.T) {
	r := newRig(t)
	type numbered struct {
		N int64 `leat:"n,key"`
	}
	need(leat.Declare[numbered](r.ctx, r.db, "numbers"))(r)
	for _, route := range append(web.RouteNames(), "GET /readyz") {
		method, path, _ := strings.Cut(route, " ")
		url := strings.Replace(path, "{name}", "numbers", 1) + "?"
		for _, name := range web.ParametersOf(method, path) {
			if name == "access_token" {
				continue
			}
			nonsense := name + "=nonsense&" + name + "=nonsense"
			answer := r.send(method, url+nonsense, nil)
			if answer.status == http.StatusOK {
				t.Fatalf("%s ignores %s", route, name)
			}
			refusal := r.parse(answer.text()).Error.Message
			if !strings.Contains(refusal, "nonsense") && !strings.Contains(refusal, name+" is given 2 times") {
				t.Errorf("%s does not seem to read %s: %s", route, name, refusal)
			}
		}
	}
}

func TestOpenAPIHasEveryParameterThatTheCodeReads(t *testing.T) {
	r := newRig(t)
	described, read := map[string]bool{}, map[string]bool{}
	for path, methods := range r.document().Paths {
		for method := range methods {
			for _, name := range web.ParametersOf(method, path) {
				described[name] = true
			}
		}
	}
	reading := regexp.MustCompile(`\b(?:q|query)\.(?:(?:text|optional|required|choice|flag|number)\(|values\[)"(\w+)"`)
	for _, file := range need(filepath.Glob("*.go"))(r) {
		for _, match := range reading.FindAllStringSubmatch(string(need(os.ReadFile(file))(r)), -1) {
			read[match[1]] = true
		}
	}
	same(r, "the parameters", slices.Sorted(maps.Keys(described)), slices.Sorted(maps.Keys(read)))
}

func TestOpenAPISchemasHaveTheFieldsOfTheirTypes(t *testing.T) {
	r := newRig(t)
	types := map[string]any{
		"Receipt": jsonlines.Receipt{}, "Relation": messages.Relation{}, "Column": messages.Column{},
		"Constraint": messages.Constraint{}, "Hold": messages.Hold{}, "Derived": messages.Derived{},
		"SubscriptionOptions": messages.SubscriptionOptions{}, "WorkStatus": messages.WorkStatus{},
		"Status": messages.Status{}, "Problem": messages.Problem{}, "Consumer": messages.Consumer{},
		"Metric": messages.Metric{}, "Bucket": messages.Bucket{}, "Token": messages.Token{},
		"ArchiveStatus": messages.ArchiveStatus{}, "ClusterStatus": messages.ClusterStatus{}, "Node": messages.Node{},
	}
	maps.Copy(types, web.DescribedTypes)
	schemas := r.document().Components.Schemas
	for name, value := range types {
		var fields []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if spelled, _, _ := strings.Cut(field.Tag.Get("json"), ","); spelled != "" && spelled != "-" {
				fields = append(fields, spelled)
			}
		}
		slices.Sort(fields)
		if described := slices.Sorted(maps.Keys(schemas[name].Properties)); !slices.Equal(described, fields) {
			t.Errorf("the schema %s in openapi.json has\n%q, but its type has\n%q", name, described, fields)
		}
	}
}
