package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/leatdb/leat/messages"
)

const anySite = "*"

// sites keeps other sites' pages from using a browser to reach the server. The origin stops a
// page that asks openly, by form, fetch or WebSocket. The host stops one that has pointed its
// own name here, and so seems to the browser to be of the same origin.
type sites struct{ origins, hosts map[string]bool }

func newSites(s settings) (sites, error) {
	allowed := sites{origins: map[string]bool{}, hosts: map[string]bool{}}
	for _, text := range s.origins {
		origin, ok := parseOrigin(text)
		if !ok && text != anySite {
			return allowed, messages.ErrInvalid.Errorf("%q is not an origin: "+
				"write it as https://app.example.com or http://localhost:3000, or * for any", text)
		}
		allowed.origins[origin] = true
	}
	for _, text := range s.hosts {
		name := hostName(text)
		if text != anySite && (name == "" || strings.ContainsAny(text, "/*@ ,")) {
			return allowed, messages.ErrInvalid.Errorf(
				"%q is not a host name: write it as leat.example.com, or * for any", text)
		}
		allowed.hosts[name] = true
	}
	return allowed, nil
}

// parseOrigin returns an origin as a browser spells it, or else the text.
func parseOrigin(text string) (string, bool) {
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, anySite) {
		return text, false
	}
	if *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) { // An origin has no path, user or query.
		return text, false
	}
	switch u.Scheme {
	case "http":
		u.Host = strings.TrimSuffix(u.Host, ":80")
	case "https":
		u.Host = strings.TrimSuffix(u.Host, ":443")
	}
	return u.Scheme + "://" + u.Host, true
}

func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

func (s sites) checkHost(r *http.Request) error {
	name := hostName(r.Host)
	_, notIP := netip.ParseAddr(name)
	local := name == "localhost" || strings.HasSuffix(name, ".localhost")
	if notIP == nil || local || s.hosts[name] || s.hosts[anySite] {
		return nil
	}
	return messages.ErrUnauthorized.Errorf(
		"this server does not answer to the name %.100q: use its IP address, or have it allow that host", name)
}

// checkOrigin refuses a request that a foreign page made, and lets an allowed one read the answer.
func (s sites) checkOrigin(r *http.Request, answer http.Header) error {
	answer.Add("Vary", "Origin")
	text := r.Header.Get("Origin")
	if text == "" {
		// A browser names no origin for an image, a script or a frame. A link may be followed.
		if fromForeignPage(r) && !followsForeignLink(r) {
			return messages.ErrUnauthorized.Errorf("another site's page cannot embed this server's answers")
		}
		return nil
	}
	origin, ok := parseOrigin(text)
	if s.origins[anySite] || ok && s.origins[origin] {
		answer.Set("Access-Control-Allow-Origin", text)
		return nil
	}
	// A proxy may have taken the TLS off, so a plain request can be from either scheme.
	secure, _ := parseOrigin("https://" + r.Host)
	plain, _ := parseOrigin("http://" + r.Host)
	if ok && (origin == secure || origin == plain && r.TLS == nil) {
		return nil
	}
	return messages.ErrUnauthorized.Errorf("pages from %.100q may not use this server: have it allow that origin", text)
}

func fromForeignPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site == "cross-site" || site == "same-site"
}

func followsForeignLink(r *http.Request) bool {
	return fromForeignPage(r) && r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
}

// answerPreflight tells an allowed page what it may send.
func answerPreflight(w http.ResponseWriter) {
	w.Header().Set("Access-Control-Allow-Methods", "GET, HEAD, POST")
	w.Header().Set("Access-Control-Allow-Headers",
		"Authorization, Content-Type, Last-Event-ID, Cache-Control, Traceparent, Tracestate")
	w.Header().Set("Access-Control-Allow-Private-Network", "true")
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}
