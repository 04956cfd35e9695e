package web

// RouteNames returns the method and the path of each route that takes a token.
func RouteNames() (names []string) {
	for _, r := range routes {
		names = append(names, r.method+" "+r.path)
	}
	return names
}

// ParametersOf returns the names that a route's URL may have.
var ParametersOf = parametersOf

// DescribedTypes has, for schemas of openapi.json, a value of the type that is encoded or decoded.
var DescribedTypes = map[string]any{
	"Failure": failure{}, "Error": failure{}.Error, "Done": doneLine{}, "Working": workingLine{},
	"JobFields": jobFields{}, "KeyCondition": keyCondition{}, "Acknowledgement": acknowledgement{},
	"AckWrite": ackWrite{}, "Subscriber": subscriber{}, "Readiness": readiness{}, "NewToken": tokenBody{},
	"Write": relationWrite{},
}
