package machine_test

import (
	"testing"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/archive/bucket/buckettest"
	"github.com/leatdb/leat/journal/disk/disktest"
	"github.com/leatdb/leat/sim/internal/machine"
)

func TestDiskConformance(t *testing.T) {
	disktest.Run(t, func(*testing.T) disktest.Opener { return machine.New(1, new(machine.Trace)).Disk })
}

func TestBucketConformance(t *testing.T) {
	buckettest.Run(t, func(*testing.T) bucket.Bucket { return new(machine.Objects) })
	buckettest.Run(t, func(*testing.T) bucket.Bucket {
		m := machine.New(1, new(machine.Trace))
		m.Archive = &machine.Archive{Objects: new(machine.Objects)}
		return m.Bucket()
	})
}
