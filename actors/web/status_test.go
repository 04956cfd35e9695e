package web_test

import (
	"encoding/json"
	"math"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

// overtake leaves the subscription "billing" stalled behind a trim.
func (r *rig) overtake() {
	r.Helper()
	r.check(r.db.DeclareSubscription(r.ctx, "billing", "events", leat.SubscriptionOptions{Shared: true}))
	r.write(event{})
	need(r.db.Alter(r.ctx, "events", messages.Trim{Before: 2, Force: true}))(r)
}

func TestReadinessSaysWhatKindOfThingIsWrongAndNamesNothing(t *testing.T) {
	const token = "a-token-that-is-long-enough-to-use"
	r := newRig(t, web.WithToken(token, web.ReadOnly), web.WithAnonymous(web.NoAccess))
	says := func(path string, status int, want string) {
		t.Helper()
		answer := r.get(path)
		if got := strings.TrimSpace(answer.text()); answer.status != status || got != want {
			t.Errorf("%s gives %d %s, want %d %s", path, answer.status, got, status, want)
		}
	}
	says("/readyz?strict=true", http.StatusOK, `{"status":"ok","problems":[]}`)
	r.overtake()
	const degraded = `{"status":"degraded","problems":["stalled"]}`
	says("/readyz", http.StatusOK, degraded)
	says("/readyz?strict=true", http.StatusServiceUnavailable, degraded)

	r.get("/v1/status").refused(http.StatusUnauthorized, leat.ErrUnauthorized)
	status := r.get("/v1/status?access_token=" + token).ok().text()
	if !strings.Contains(status, `"problems":[{"kind":"stalled","name":"billing","cause":`) {
		t.Errorf("the status is %.300s", status)
	}
	r.check(r.db.Close())
	r.get("/readyz").refused(http.StatusServiceUnavailable, leat.ErrClosed)
}

func TestEveryMetricIsExplainedAndInTheManual(t *testing.T) {
	r := newRig(t)
	r.overtake()
	page, manual := r.get("/metrics").ok().text(), string(need(os.ReadFile("../../docs/reference/http.md"))(r))
	if !strings.Contains(page, `leat_stalled{name="billing"} 1`) {
		t.Errorf("the stall is not in\n%s", page)
	}
	for _, found := range regexp.MustCompile(`# HELP (\w+) ?(.*)`).FindAllStringSubmatch(page, -1) {
		if name, help := found[1], found[2]; help == "" || !strings.Contains(manual, "`"+name) {
			t.Errorf("%s lacks its help (%q), or is not in the manual", name, help)
		}
	}
}

func TestFractionsAreQuotedWholeWhenNumbersAreStrings(t *testing.T) {
	r := newRig(t)
	r.write(event{"a", 1, ""})
	var status struct{ Metrics []struct{ Value string } }
	r.check(json.Unmarshal([]byte(r.get("/v1/status?int64=string").ok().text()), &status))
	fractions := 0
	for _, metric := range status.Metrics {
		if value := need(strconv.ParseFloat(metric.Value, 64))(r); value != math.Trunc(value) {
			fractions++
		}
	}
	same(r, "some metric is a fraction", fractions > 0, true)
}
