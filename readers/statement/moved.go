package statement

// Span is [Range].
type Span = Range

// Spans is [Ranges].
func Spans(text string) ([]Range, error) { return Ranges(text) }
