package actors

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/timers"
	"github.com/leatdb/leat/actors/internal/work"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// This file lists what is wrong with a store, and logs those problems that no one actor sees begin.

// Problems returns those of [messages.Status]. It reads no file.
func (s *Store) Problems() []messages.Problem { return s.problems(s.journal.State(), s.Clock.Now()) }

func (s *Store) problems(state *journal.State, now time.Time) []messages.Problem {
	all := []messages.Problem{}
	add := func(kind messages.ProblemKind, name, cause, cure string) {
		all = append(all, messages.Problem{Kind: kind, Name: name, Cause: cause, Cure: cure})
	}
	if s.journal.IsAlone() {
		add(messages.ProblemStopped, "", "this is the directory of a cluster's node, opened alone",
			"start it with its cluster; if that is lost for good, see leat cluster recover")
	} else if err := s.journal.Stopped(); err != nil {
		add(messages.ProblemStopped, "", run.WithoutValues(err), run.CureStopped)
	}
	if s.Space().Full() { // another program may have filled it since the last write
		s.env.ReportFull()
		add(messages.ProblemDiskFull, "", run.CauseFull, run.CureDiskFull)
	}
	failures, damage := s.env.Troubles(messages.ProblemSealFailed), s.env.Troubles(messages.ProblemDamaged)
	archive := append(
		s.shipper.Troubles(messages.ProblemArchiveFenced), s.shipper.Troubles(messages.ProblemArchiveFailing)...)
	for _, t := range slices.Concat(failures, damage, archive) {
		switch r := state.Relation(t.Generation); {
		case t.Generation == 0:
			add(t.Kind, "", t.Cause, t.Cure)
		case r != nil && (t.Kind != messages.ProblemDamaged || lists(r, t.Part)):
			add(t.Kind, r.Name, t.Cause, t.Cure)
		}
	}
	for r := range state.Consumers() {
		if cause, cure := s.maintainers.Stall(state, r); cause != "" {
			add(messages.ProblemStalled, r.Name, cause, cure)
		}
		if !r.IsShared() {
			continue
		}
		if d := state.DescribeDerived(r); d.Work != nil && d.Work.Parked > 0 {
			cause := fmt.Sprintf("changes that have used up their attempts: %d", d.Work.Parked)
			add(messages.ProblemParked, r.Name, cause, work.CureParked(r.Name, d.Into))
		}
	}
	counts := s.timers.Counts(now)
	if counts.Failed > 0 {
		cause := fmt.Sprintf("timers whose writes were refused: %d", counts.Failed)
		add(messages.ProblemTimersFailed, messages.Timers, cause, timers.CureFailed)
	}
	if counts.Late > 0 {
		cause := fmt.Sprintf("timers that are late, by up to %v: %d", counts.Overdue.Round(time.Second), counts.Late)
		add(messages.ProblemTimersLate, messages.Timers, cause,
			"mend whatever keeps the store from writing; if nothing does, it is working through a backlog")
	}
	return all
}

// lists reports whether a file is one of a relation's.
func lists(r *journal.Relation, file string) bool {
	for _, segment := range r.Extents().AllSegments() {
		if slices.Contains(segment.File.Files(), file) {
			return true
		}
	}
	return false
}

// NoteDamage takes in that a file has proved damaged or, with nil, whole.
func (s *Store) NoteDamage(file string, damage error) {
	if damage != nil && s.Member != nil {
		defer s.Member.Damaged(file)
	}
	known := s.env.Troubles(messages.ProblemDamaged)
	if i := slices.IndexFunc(known, func(t run.Reported) bool { return t.Part == file }); i >= 0 {
		if damage == nil {
			s.env.Resolve(known[i].Trouble)
		}
		return
	}
	if damage == nil {
		return
	}
	cure := "close the store and run leat repair --from BACKUP, or trim the file's rows"
	if strings.HasSuffix(file, ".index") {
		cure = "run leat seal, which rebuilds it"
	}
	if s.Member != nil {
		cure = "the node fetches a copy by itself; if this lasts, bring back the nodes that are down, or " + cure
	}
	state := s.journal.State()
	for _, generation := range state.Generations() {
		if lists(state.Relation(generation), file) {
			t := run.Trouble{Kind: messages.ProblemDamaged, Generation: generation, Part: file}
			s.env.Report(t, run.WithoutValues(damage), cure)
		}
	}
}

// logOvertaken logs the subscriptions from which an entry has trimmed changes that they need.
func (s *Store) logOvertaken(before *journal.State, reshaped []uint64) {
	state := s.journal.State()
	for _, generation := range reshaped {
		was, is := before.Relation(generation), state.Relation(generation)
		if was == nil || is == nil || was.Trimmed == is.Trimmed {
			continue
		}
		for _, r := range state.Dependents(generation) {
			if earlier := before.Relation(r.Generation()); state.BehindTrim(r) &&
				(earlier == nil || !before.BehindTrim(earlier)) {
				s.maintainers.LogStall(state, r)
			}
		}
	}
}

// logInheritedStalls logs the stalls that the store was opened with, if they last. Waiting gives a program time to
// declare its functions, and keeps a short command quiet.
func (s *Store) logInheritedStalls() {
	inherited := map[uint64]string{}
	opened := s.journal.State()
	for r := range opened.Consumers() {
		if cause, _ := s.maintainers.Stall(opened, r); cause != "" {
			inherited[r.Generation()] = cause
		}
	}
	if len(inherited) == 0 {
		return
	}
	s.Clock.AfterFunc(s.Tuning.RetryAfter, func() {
		state := s.journal.State()
		for r := range state.Consumers() {
			cause, _ := s.maintainers.Stall(state, r)
			if cause == inherited[r.Generation()] && !s.Closing() {
				s.maintainers.LogStall(state, r)
			}
		}
	})
}
