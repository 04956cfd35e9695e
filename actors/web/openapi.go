package web

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"sync"
)

// openAPI is written by hand. It is the only list of each route's parameters, so one that it lacks is refused.
//
//go:embed openapi.json
var openAPI []byte

type operation struct{ Parameters []parameter }

type parameter struct {
	Ref      string `json:"$ref"`
	Name, In string
}

// operations returns the document's, by path and then by method, with their references followed.
var operations = sync.OnceValue(func() map[string]map[string]operation {
	var document struct {
		Paths      map[string]map[string]operation
		Components struct{ Parameters map[string]parameter }
	}
	_ = json.Unmarshal(openAPI, &document) // It is part of the program, and is tested.
	for _, methods := range document.Paths {
		for _, o := range methods {
			for i, p := range o.Parameters {
				if p.Ref != "" {
					o.Parameters[i] = document.Components.Parameters[path.Base(p.Ref)]
				}
			}
		}
	}
	return document.Paths
})

// parametersOf returns the names that a route's URL may have.
func parametersOf(method, routePath string) (names []string) {
	for _, p := range operations()[routePath][strings.ToLower(method)].Parameters {
		if p.In == "query" {
			names = append(names, p.Name)
		}
	}
	return append(names, "access_token")
}

// describeAPI needs no token, as the document is the same for every store.
func (x *exchange) describeAPI() {
	x.response.Header().Set("Content-Type", "application/json")
	x.response.WriteHeader(http.StatusOK)
	_, _ = x.Write(openAPI)
}
