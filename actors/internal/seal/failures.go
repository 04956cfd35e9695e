package seal

import (
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/messages"
)

// The kinds of work that can fail, as a problem's cause names them.
const (
	retaining = "retention"
	erasing   = "finishing an erasure"
)

var laneWork = [...]string{tailLane: "sealing", fileLane: "merging or indexing"}

func failing(generation uint64, work string) run.Trouble {
	return run.Trouble{Kind: messages.ProblemSealFailed, Generation: generation, Part: work}
}

// report notes that some work has failed, until it succeeds or is no longer due.
func (s *Sealer) report(generation uint64, work string, err error) {
	s.env.Report(failing(generation, work), work+" failed: "+run.WithoutValues(err),
		"remove the cause, such as a lack of room or of permission in the store's directory; it then goes on by itself")
}

func (s *Sealer) resolveAll(work string) {
	for _, reported := range s.env.Troubles(messages.ProblemSealFailed) {
		if reported.Part == work {
			s.env.Resolve(reported.Trouble)
		}
	}
}
