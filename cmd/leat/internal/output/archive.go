package output

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

// Archive prints how far a store's archive has got. status is nil if there is none.
func Archive(w io.Writer, format Format, status *messages.ArchiveStatus) error {
	const off messages.ArchiveState = "off"
	switch {
	case format == JSONLines && status == nil:
		return writeJSON(w, map[string]messages.ArchiveState{"state": off})
	case format == JSONLines:
		return writeJSON(w, status)
	case format.IsCSV() && status == nil:
		return archiveGrid(w, format, &messages.ArchiveStatus{State: off})
	case format.IsCSV():
		return archiveGrid(w, format, status)
	}
	var page strings.Builder
	for _, line := range archiveLines(status) {
		page.WriteString(Escape(line) + "\n")
	}
	_, err := io.WriteString(w, page.String())
	return err
}

func archiveGrid(w io.Writer, format Format, s *messages.ArchiveStatus) error {
	const text, number = messages.KindText, messages.KindBigInt
	headings := []heading{
		{"url", text}, {"state", text}, {"earliest", text}, {"shipped", text},
		{"lag_entries", number}, {"lag_seconds", number}, {"error", text},
	}
	return printGrid(w, format, headings, texts(s.URL, string(s.State), instant(s.Earliest), instant(s.Shipped),
		strconv.FormatUint(s.LagEntries, 10), strconv.FormatInt(int64(s.Lag/time.Second), 10), s.Error))
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func archiveLines(s *messages.ArchiveStatus) []string {
	if s == nil {
		return []string{"archive  none: give the store one with leat archive URL"}
	}
	lines := []string{archiveSummary(s)}
	if s.URL != "" {
		lines = append(lines, "window   "+spellWindow(s.Window))
	}
	if s.Cache > 0 {
		lines = append(lines, fmt.Sprintf("cache    %d bytes", s.Cache))
	}
	if s.Cache > 0 || s.RemoteBytes > 0 {
		lines = append(lines, fmt.Sprintf("files    %d bytes on this disk, and %d only in an archive",
			s.LocalBytes, s.RemoteBytes))
	}
	if !s.Earliest.IsZero() {
		lines = append(lines, "earliest "+instant(s.Earliest), "shipped  "+instant(s.Shipped)+", the last commit there")
	}
	if s.Erasing {
		lines = append(lines, "erasing  the archive may still have erased rows")
	}
	if s.Error != "" {
		lines = append(lines, "error    "+s.Error)
	}
	return lines
}

func archiveSummary(s *messages.ArchiveStatus) string {
	line := fmt.Sprintf("archive  %s, %s", cmp.Or(s.URL, "none"), s.State)
	if s.LagEntries > 0 && s.State != messages.ArchiveFenced || s.LagEntries == 0 && s.Lag > 0 {
		line += fmt.Sprintf(", %v behind", s.Lag.Round(time.Second/10))
	}
	if s.Origin != "" {
		line += ", still copying from " + s.Origin
	}
	return line
}

func spellWindow(window time.Duration) string {
	const day = 24 * time.Hour
	if window%day == 0 {
		return fmt.Sprintf("%dd", window/day)
	}
	return window.String()
}
