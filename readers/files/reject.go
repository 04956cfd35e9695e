package files

// Rejected is a row that was left out. Its JSON form is a line of the command's file of rejects.
type Rejected struct {
	File   string `json:"file"`
	Line   int64  `json:"line,omitempty"` // in a text file
	Row    int64  `json:"row,omitempty"`  // in a columnar one
	Reason string `json:"reason"`
	// Text is the whole row. If that is not UTF-8, Bytes has it instead.
	Text  string `json:"text,omitempty"`
	Bytes []byte `json:"base64,omitempty"`
}
