package web

// RouteNames returns the method and the path of each route that takes a token.
func RouteNames() (names []string) {
	for _, r := range routes {
		names = append(names, r.method+" "+r.path)
	}
	return names
}
