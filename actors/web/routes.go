package web

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leatdb/leat/actors/connlimit"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
)

type route struct {
	method, path string
	needs        Access
	serve        func(*exchange) error
}

const (
	relationsPath = "/v1/relations"
	relationPath  = relationsPath + "/{name}"
	changesPath   = relationPath + "/changes"
)

// routes is not an [http.ServeMux], which takes some names for parts of the path, and
// redirects to places outside a stripped prefix. Their parameters are those that openapi.json gives them.
var routes = []route{
	{http.MethodGet, relationsPath, ReadOnly, (*exchange).listRelations},
	{http.MethodGet, relationPath, ReadOnly, (*exchange).describeRelation},
	{http.MethodGet, relationPath + "/mark", ReadOnly, (*exchange).readMark},
	{http.MethodGet, relationPath + "/last_seq", ReadOnly, (*exchange).readLastSeq},
	{http.MethodGet, changesPath, ReadOnly, (*exchange).followChanges},
	{http.MethodPost, relationPath + "/rows", ReadWrite, (*exchange).appendRows},
	{http.MethodGet, relationPath + "/rows", ReadWrite, (*exchange).publish},
	{http.MethodPost, "/v1/sql", ReadOnly, (*exchange).runSQL},
	// A reader may have a transaction, for its one moment. The store refuses each of its writes.
	{http.MethodPost, "/v1/begin", ReadOnly, (*exchange).holdTransaction},
	{http.MethodPost, "/v1/commit", ReadOnly, (*exchange).commit},
	{http.MethodPost, "/v1/rollback", ReadOnly, (*exchange).rollBack},
	{http.MethodPost, relationPath + "/work", ReadWrite, (*exchange).work},
	{http.MethodPost, relationPath + "/ack", ReadWrite, (*exchange).ack},
	{http.MethodPost, relationPath + "/refuse", ReadWrite, (*exchange).refuseJob},
	{http.MethodPost, relationPath + "/extend", ReadWrite, (*exchange).extendJob},
	{http.MethodPost, relationPath + "/resign", ReadWrite, (*exchange).resign},
	{http.MethodGet, "/v1/subscribers", ReadOnly, (*exchange).listSubscribers},
	{http.MethodGet, "/v1/status", ReadOnly, (*exchange).serveStatus},
	{http.MethodPost, "/v1/cluster/remove", ReadWrite, (*exchange).removeNode},
	{http.MethodPost, "/v1/cluster/step_down", ReadWrite, (*exchange).stepDown},
	{http.MethodGet, "/v1/tokens", ReadWrite, (*exchange).listTokens},
	{http.MethodPost, "/v1/tokens", ReadWrite, (*exchange).createToken},
	{http.MethodPost, "/v1/tokens/revoke", ReadWrite, (*exchange).revokeToken},
	{http.MethodGet, link.SocketPath, ReadOnly, (*exchange).serveLink},
	{http.MethodGet, "/metrics", ReadOnly, (*exchange).serveMetrics},
}

// route makes every check that does not depend on the store, and hands the request on.
func (x *exchange) route() error {
	if err := x.sites.checkHost(x.request); err != nil {
		return err
	}
	path, name := splitPath(x.request.URL)
	if !strings.HasPrefix(path, "/v1/") && operations()[path] == nil {
		x.delegate(x.console)
		return nil
	}
	header := x.response.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	if err := x.sites.checkOrigin(x.request, header); err != nil {
		return err
	}
	switch {
	case x.request.Method == http.MethodOptions:
		answerPreflight(x.response)
		return nil
	case path == "/healthz":
		return x.reportHealth()
	case path == "/readyz":
		return x.reportReadiness()
	case path == "/openapi.json":
		x.describeAPI()
		return nil
	case x.wantsTunnel():
		return x.serveTunnel()
	}
	var err error
	if x.query, err = parseQuery(x.request.URL.RawQuery); err != nil {
		return err
	}
	if err := x.authenticate(); err != nil {
		return err
	}
	r, err := x.find(path)
	if err != nil {
		return err
	}
	if err := x.keyring.allows(x.access, r.needs); err != nil {
		return err
	}
	if err := x.readCommonParameters(r, name); err != nil {
		return err
	}
	if err := x.enter(); err != nil {
		return err
	}
	defer x.leave()
	if err := x.joinTransaction(); err != nil {
		return err
	}
	local, _ := x.request.Context().Value(http.LocalAddrContextKey).(net.Addr)
	release := connlimit.Hold(local)
	defer release()
	finish := x.begin()
	defer finish()
	// The refusal is sent before leaving, so that a shutdown waits for it.
	if err := r.serve(x); err != nil {
		x.refuse(err)
	}
	return nil
}

// splitPath returns a path as routes spell it, and the relation's name in it, still escaped.
func splitPath(u *url.URL) (path, name string) {
	// EscapedPath forgets which slashes were escaped if the client left some other character bare.
	if plain, err := url.PathUnescape(u.RawPath); err == nil && plain == u.Path {
		path = u.RawPath
	} else {
		path = u.EscapedPath()
	}
	path = "/" + strings.TrimPrefix(path, "/")
	rest, named := strings.CutPrefix(path, relationsPath+"/")
	if !named {
		return path, ""
	}
	name, _, _ = strings.Cut(rest, "/")
	return relationPath + rest[len(name):], name
}

func (x *exchange) find(path string) (route, error) {
	var methods []string
	for _, r := range routes {
		if r.path != path {
			continue
		}
		methods = append(methods, r.method)
		if r.method == http.MethodGet {
			methods = append(methods, http.MethodHead)
		}
		if slices.Contains(methods, x.request.Method) {
			return r, nil
		}
	}
	if methods == nil {
		return route{}, messages.ErrNotFound.Errorf(
			"there is no route %.100q: a slash in a relation's name is written %%2F", path)
	}
	x.response.Header().Set("Allow", strings.Join(methods, ", "))
	refusal := messages.ErrInvalid.Errorf("%s takes %s", path, strings.Join(methods, " or "))
	return route{}, withStatus(http.StatusMethodNotAllowed, refusal)
}

func (x *exchange) readCommonParameters(r route, escapedName string) error {
	x.query.allow(parametersOf(r.method, r.path))
	x.speller.Quote = x.query.choice("int64", "number", "string") == "string"
	if x.query.flag("stale", false) {
		x.store = x.store.Stale()
	}
	var given bool
	if x.name, given = x.query.text("relation"); !given {
		x.name, _ = url.PathUnescape(escapedName) // splitPath gives only what can be unescaped
	}
	if !utf8.ValidString(x.name) {
		x.query.fail("the relation's name %.100q is not valid UTF-8", x.name)
	}
	return x.query.err
}

// delegate has another handler give a short answer.
func (x *exchange) delegate(to http.Handler) {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.limits.Stall))
	to.ServeHTTP(x.response, x.request)
}

func (x *exchange) serveLink() error {
	s, err := x.upgrade(link.Subprotocol)
	if err != nil {
		return err
	}
	defer s.release()
	link.ServeSocket(x.lasting, x.links, s.ws, x.access.inStore(), x.request.RemoteAddr)
	return nil
}
