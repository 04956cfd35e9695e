package archived_test

import (
	"bytes"
	"context"
	"io"
	"iter"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat/journal/archive/bucket"
	_ "github.com/leatdb/leat/journal/archive/s3"
	"github.com/leatdb/leat/journal/archive/s3/s3test"
	"github.com/leatdb/leat/sim/internal/machine"
	"github.com/leatdb/leat/sim/internal/rig"
)

// The suite runs on a folder. These tests run it again, in a child process, on each other kind of bucket.

const (
	kindVariable = "LEAT_TEST_BUCKET" // a location in S3, or simulated
	simulated    = "simulated"
)

// onlyOnAFolder has the tests that damage or add objects, which they do in the folder itself.
var onlyOnAFolder = []string{
	"TestWhatWasTrimmedAgesOutOfAnIdleStoresArchive", "TestTheLogIsKeptUntilALaterBaseIsWhole",
	"TestAnArchiveThatHasVanishedIsNotReportedAsShipped", "TestADamagedArchiveGivesTheRightRowsOrAnError",
	"TestABadSettingChangesNothing", "TestADamagedIcebergTableIsMadeAfresh", "TestABadFetchIsNotKept",
	"TestAnOutageIsUnavailableAndPasses", "TestTheLastWholeCopyIsNeverEvicted",
	"TestVerifyFindsDamageInAnyObjectOfAnArchive", "TestBackupVerifyAndSalvageReachEvictedFiles",
}

func TestTheSuitePassesOnTheSimulatorsBucket(t *testing.T) {
	t.Parallel()
	runSuiteOn(t, simulated)
}

func TestTheSuitePassesOnS3(t *testing.T) { runSuiteOn(t, s3test.Location(t)) }

func runSuiteOn(t *testing.T, kind string) {
	skipped := "TestTheSuitePasses|" + strings.Join(onlyOnAFolder, "|")
	child := exec.CommandContext(t.Context(), rig.Need(os.Executable())(t), "-test.skip", skipped)
	child.Env = append(os.Environ(), kindVariable+"="+kind)
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// realS3 is the client, which the suite's own buckets take the place of.
var realS3 = bucket.OpenS3

// ofKind returns the bucket behind a service. If that is not the folder, the folder is kept equal to it.
func ofKind(r *rig.Rig, name string, folder bucket.Bucket) bucket.Bucket {
	m := &mirrored{folder: folder}
	switch kind := os.Getenv(kindVariable); kind {
	case "":
		return folder
	case simulated:
		m.Bucket = new(machine.Objects)
	default:
		host, prefix, _ := strings.Cut(strings.TrimPrefix(kind, "s3://"), "/")
		r.OK(runOutside(func(context.Context) (err error) {
			m.Bucket, err = realS3(host, prefix+"/"+name+"/")
			return err
		}))
	}
	return m
}

// outside takes work to goroutines that are in no bubble, since a connection that stays open would stop its clock.
var outside = make(chan func())

func init() {
	go func() {
		for work := range outside {
			go work()
		}
	}()
}

// runOutside waits on a mutex, for which a bubble's clock stands still.
func runOutside(work func(context.Context) error) (err error) {
	var done sync.Mutex
	done.Lock()
	outside <- func() {
		defer done.Unlock()
		err = work(context.Background())
	}
	done.Lock()
	defer done.Unlock()
	return err
}

// mirrored is a bucket each of whose changes is then made in a folder, where a test can look at it.
type mirrored struct {
	bucket.Bucket
	folder   bucket.Bucket
	changing sync.Mutex
}

func (m *mirrored) change(do func(context.Context, bucket.Bucket) error) error {
	return runOutside(func(ctx context.Context) error {
		m.changing.Lock()
		defer m.changing.Unlock()
		if err := do(ctx, m.Bucket); err != nil {
			return err
		}
		return do(ctx, m.folder)
	})
}

func (m *mirrored) Put(_ context.Context, key string, body *io.SectionReader) error {
	return m.change(func(ctx context.Context, b bucket.Bucket) error { return b.Put(ctx, key, body) })
}

func (m *mirrored) Create(_ context.Context, key string, body *io.SectionReader) error {
	return m.change(func(ctx context.Context, b bucket.Bucket) error { return b.Create(ctx, key, body) })
}

func (m *mirrored) Delete(_ context.Context, key string) error {
	return m.change(func(ctx context.Context, b bucket.Bucket) error { return b.Delete(ctx, key) })
}

func (m *mirrored) Get(_ context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var data []byte
	err := runOutside(func(ctx context.Context) error {
		body, err := m.Bucket.Get(ctx, key, offset, length)
		if err != nil {
			return err
		}
		defer body.Close()
		data, err = io.ReadAll(body)
		return err
	})
	return io.NopCloser(bytes.NewReader(data)), err
}

func (m *mirrored) Stat(_ context.Context, key string) (object bucket.Object, err error) {
	err = runOutside(func(ctx context.Context) (err error) {
		object, err = m.Bucket.Stat(ctx, key)
		return err
	})
	return object, err
}

func (m *mirrored) List(_ context.Context, folder string) iter.Seq2[bucket.Object, error] {
	var objects []bucket.Object
	err := runOutside(func(ctx context.Context) error {
		for object, err := range m.Bucket.List(ctx, folder) {
			if err != nil {
				return err
			}
			objects = append(objects, object)
		}
		return nil
	})
	return func(yield func(bucket.Object, error) bool) {
		for _, object := range objects {
			if !yield(object, nil) {
				return
			}
		}
		if err != nil {
			yield(bucket.Object{}, err)
		}
	}
}
