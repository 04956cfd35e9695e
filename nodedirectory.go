package leat

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file has what is done with a node's directory while the node does not run.

// openAlone runs the store of a node that was opened without its cluster, as a follower that nothing comes to.
func (s settings) openAlone(j *journal.Journal, dir string) (*DB, error) {
	if err := j.FinishLog(cluster.ReadLog); err != nil {
		_ = j.Close() // the first error is the one that matters
		return nil, err
	}
	s.logger.Warn("leat: this is a cluster's node: alone it takes no writes, and may lack the latest commits")
	system := s.actorSystem()
	config := s.configIn(system, dir)
	config.Leader = noLeader{}
	store := actors.Start(j, config)
	return newDB(store, system, store.PID(), store.Close), nil
}

// noLeader is an [actors.Leader] that never has anything more.
type noLeader struct{}

func (noLeader) Await(_ timeline.Moment, done func(error)) { done(nil) }
func (noLeader) Follow() (stop func())                     { return func() {} }
func (noLeader) Status() *messages.ArchiveStatus           { return nil }

// withNodeAdvice adds a better cure to an error that says that a directory is damaged, if its peers have copies.
func withNodeAdvice(dir string, err error) error {
	if !errors.Is(err, ErrCorrupt) || len(disk.ReadHint(dir)) == 0 {
		return err
	}
	return ErrCorrupt.Errorf("%s. But this is a node of a cluster: if you start it as one, at the address "+
		"that it had, it fetches a good copy from the others", ErrCorrupt.Wrap(err).Message)
}

// keepHint returns the KeepHint of the node in a directory.
func keepHint(dir string, logger *slog.Logger) func(cluster.Hint) {
	return func(hint cluster.Hint) {
		if err := disk.WriteHint(dir, hint.Data); err != nil {
			logger.Warn("leat: cannot note the cluster's members beside the store, so the node may not mend itself "+
				"if that is damaged", "error", err)
		}
		if !hint.HasCopy {
			return
		}
		if err := disk.RemoveDamaged(dir); err != nil {
			logger.Error("leat: cannot remove the node's damaged store, which no erasure reaches: remove it by hand",
				"error", err)
		}
	}
}

// replaceDamaged makes a damaged node one that joins again. If no peer could give it a copy, it changes nothing, and
// returns the damage.
func replaceDamaged(ctx context.Context, dir, address string, damage error, logger *slog.Logger) error {
	held, err := disk.Hold(ctx, dir)
	if err != nil {
		return err
	}
	defer held.Close()
	format := cluster.Replacement(disk.ReadHint(dir), address, firstEntry(), rand.Uint64)
	if format == nil {
		return withNodeAdvice(dir, damage)
	}
	if err := held.ReplaceDamaged(format); err != nil {
		return ErrUnavailable.Errorf("the node's store is damaged, and cannot be replaced: %w", err)
	}
	logger.Warn("leat: the node's store is damaged, so it joins again as a new member, and copies its peers'",
		"cause", strings.TrimSuffix(damage.Error(), "; "+disk.Advice))
	return nil
}

// Recovered says what [RecoverCluster] has done.
type Recovered struct {
	// Address is the node's, at which it must be started again.
	Address string
	// Fenced has those of the other members. Each stops for good once it meets the node, and can then join empty.
	Fenced []string
	// Moment is the time of the last commit that the new cluster has.
	Moment time.Time
}

// RecoverCluster makes the node in a directory, which must not be open, the only member of a new cluster. It is for
// when a majority is lost for good. Commits that had not reached this node are lost, even if they were acknowledged.
func RecoverCluster(ctx context.Context, dir string) (Recovered, error) {
	if err := checkDirectory(ctx, dir); err != nil {
		return Recovered{}, err
	}
	d, err := disk.Open(ctx, dir, nil)
	if err != nil {
		return Recovered{}, err
	}
	done, err := cluster.Recover(d, rand.Uint64)
	if err == nil { // its store is now the only copy
		err = errors.Join(disk.WriteHint(dir, nil), disk.RemoveDamaged(dir))
	}
	if err := cmp.Or(err, d.Close()); err != nil {
		return Recovered{}, ErrUnavailable.Wrap(err)
	}
	return Recovered{Address: done.Address, Fenced: done.Fenced, Moment: done.State.Moment().Time()}, nil
}
