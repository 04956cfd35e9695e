package output

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

// Status prints a store's status. JSON has all of it, and CSV only the consumers.
func Status(w io.Writer, format Format, status messages.Status) error {
	switch {
	case format == JSONLines:
		return writeJSON(w, status)
	case format.IsCSV():
		return consumers(w, format, status.Consumers)
	}
	var page strings.Builder
	for _, line := range summary(status) {
		page.WriteString(Escape(line) + "\n")
	}
	if len(status.Consumers) == 0 {
		_, err := io.WriteString(w, page.String())
		return err
	}
	if _, err := io.WriteString(w, page.String()+"\n"); err != nil {
		return err
	}
	return consumers(w, format, status.Consumers)
}

func summary(status messages.Status) []string {
	lines := []string{"ok: nothing is wrong"}
	switch {
	case !status.Ready && status.Cluster != nil:
		lines[0] = "unavailable: this node takes no writes"
	case !status.Ready:
		lines[0] = "unavailable: the store takes no writes until it is reopened"
	case len(status.Problems) > 0:
		lines[0] = "degraded: the store is running, but has problems"
	}
	for _, p := range status.Problems {
		title := strings.TrimSpace(string(p.Kind) + " " + p.Name)
		lines = append(lines, "", title, "  cause: "+strings.Join(strings.Fields(p.Cause), " "), "  cure:  "+p.Cure)
	}
	total := map[string]float64{}
	for _, m := range status.Metrics {
		total[m.Name] += m.Value
	}
	size := func(name string) string { return fmt.Sprintf("%.1f MiB", total[name]/(1<<20)) }
	lines = append(lines, "")
	if status.Cluster != nil {
		lines = append(lines, clusterSummary(status.Cluster))
	}
	if status.Archive != nil {
		lines = append(lines, archiveSummary(status.Archive))
	}
	if _, hasDisk := total["leat_disk_used_bytes"]; hasDisk { // a reader of an archive has none
		used, free := size("leat_disk_used_bytes"), size("leat_disk_free_bytes")
		lines = append(lines, fmt.Sprintf("disk     %s used, %s free", used, free))
	}
	return append(lines,
		"memory   "+size("leat_memory_bytes"),
		fmt.Sprintf("timers   %.0f pending", total["leat_timers_pending"]),
		fmt.Sprintf("queries  %.0f running, %.0f live", total["leat_queries_running"], total["leat_live_queries"]))
}

func consumers(w io.Writer, format Format, all []messages.Consumer) error {
	const text, number = messages.KindText, messages.KindBigInt
	headings := []heading{
		{"name", text}, {"kind", text}, {"follows", text}, {"stalled", messages.KindBoolean},
		{"lag_changes", number}, {"lag_seconds", number}, {"parked", number},
	}
	var rows [][]value
	for _, c := range all {
		rows = append(rows, texts(c.Name, string(c.Kind), strings.Join(c.Sources, ", "),
			strconv.FormatBool(c.Stalled != ""), strconv.FormatUint(c.LagChanges, 10),
			strconv.FormatInt(int64(c.Lag/time.Second), 10), strconv.FormatUint(c.Parked, 10)))
	}
	return printGrid(w, format, headings, rows...)
}
