package suggest

import (
	"strings"
	"testing"
)

func TestOnlyACloseNameIsSuggested(t *testing.T) {
	names := []string{"a", "logs", "Orders", "orders_2024", "session_id", "größe"}
	for given, want := range map[string]string{
		"lgos":     "logs",
		"log":      "logs",
		"ORDER":    "Orders",
		"sesionid": "session_id",
		"sess":     "session_id",
		"grösse":   "größe",
		"":         "", "b": "", "nope": "", "LOGS": "", "orders": "", strings.Repeat("logs", 100): "",
	} {
		if got := Closest(given, names); got != want {
			t.Errorf("%q suggests %q, want %q", given, got, want)
		}
	}
}
