package readers

import "log/slog"

// Options are what SQL may use.
type Options struct {
	// Memory is the bytes that all queries and copied rows share before they spill.
	// If 0, it is the default of [messages.Limits].
	Memory int64
	// SpillDir is a folder for SQL alone, which is emptied before use and removed at
	// Close. If it is empty, nothing spills.
	SpillDir string
	// SegmentDir is the folder of the store's segments, and all that DuckDB may read. If it
	// is empty, sealed rows are copied into DuckDB as the rest are.
	SegmentDir string
	// Simulated uses the DuckDB that all simulated stores share, which reads no files and spills nothing.
	Simulated bool
	// Logger may be nil.
	Logger *slog.Logger
}
