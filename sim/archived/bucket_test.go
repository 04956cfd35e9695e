package archived_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// In these tests an s3:// location is a folder of the test's, or what [ofKind] puts in its place, behind a fault.
func init() {
	bucket.OpenS3 = func(name, _ string) (bucket.Bucket, error) {
		found, _ := services.Load(name)
		return found.(*service), nil
	}
}

var (
	services    sync.Map // by the name of their bucket
	lastService atomic.Int64
)

// request is one call of a bucket. Nothing has happened until do is called, which may be after it has been answered.
type request struct {
	ctx         context.Context
	method, key string
	size        int // of a write
	do          func() error
}

func (q request) writes(folder string) bool {
	return (q.method == "put" || q.method == "create") && strings.HasPrefix(q.key, folder)
}

// fault answers a request.
type fault func(request) error

var errDown = messages.ErrUnavailable.Errorf("the service is down")

func down(request) error { return errDown }

func silent(q request) error {
	<-q.ctx.Done()
	return errDown
}

type service struct {
	folder    bucket.Bucket
	dir, name string
	requests  atomic.Int64
	fault     atomic.Pointer[fault]
}

func newService(r *rig.Rig) *service {
	s := &service{dir: r.TempDir(), name: fmt.Sprint("bucket", lastService.Add(1))}
	s.folder = ofKind(r, s.name, rig.Need(bucket.Open("file://"+filepath.ToSlash(s.dir)))(r))
	services.Store(s.name, s)
	s.mend()
	return s
}

func (s *service) url() string  { return "s3://" + s.name }
func (s *service) fail(f fault) { s.fault.Store(&f) }
func (s *service) mend()        { s.fail(func(q request) error { return q.do() }) }

func (s *service) serve(ctx context.Context, method, key string, do func(context.Context) error) error {
	return s.answer(request{ctx, method, key, 0, func() error { return do(context.WithoutCancel(ctx)) }})
}

func (s *service) answer(q request) error {
	s.requests.Add(1)
	return (*s.fault.Load())(q)
}

func (s *service) write(ctx context.Context, method, key string, body io.Reader) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return messages.ErrUnavailable.Wrap(err)
	}
	write := map[string]func(context.Context, string, *io.SectionReader) error{
		"put": s.folder.Put, "create": s.folder.Create,
	}[method]
	do := func() error { return write(context.WithoutCancel(ctx), key, bucket.Bytes(data)) }
	return s.answer(request{ctx, method, key, len(data), do})
}

func (s *service) Put(ctx context.Context, key string, body *io.SectionReader) error {
	return s.write(ctx, "put", key, body)
}

func (s *service) Create(ctx context.Context, key string, body *io.SectionReader) error {
	return s.write(ctx, "create", key, body)
}

func (s *service) Get(ctx context.Context, key string, offset, length int64) (body io.ReadCloser, err error) {
	err = s.serve(ctx, "get", key, func(ctx context.Context) (err error) {
		body, err = s.folder.Get(ctx, key, offset, length)
		return err
	})
	return body, err
}

func (s *service) Stat(ctx context.Context, key string) (object bucket.Object, err error) {
	err = s.serve(ctx, "stat", key, func(ctx context.Context) (err error) {
		object, err = s.folder.Stat(ctx, key)
		return err
	})
	return object, err
}

func (s *service) List(ctx context.Context, folder string) iter.Seq2[bucket.Object, error] {
	if err := s.serve(ctx, "list", folder, func(context.Context) error { return nil }); err != nil {
		return func(yield func(bucket.Object, error) bool) { yield(bucket.Object{}, err) }
	}
	return s.folder.List(ctx, folder)
}

func (s *service) Delete(ctx context.Context, key string) error {
	return s.serve(ctx, "delete", key, func(ctx context.Context) error { return s.folder.Delete(ctx, key) })
}

func (s *service) URL(key string) string { return strings.TrimSuffix(s.url()+"/"+key, "/") }

// objects returns the paths of those in a folder of the bucket, in order of key.
func (s *service) objects(folder string) []string {
	paths, _ := filepath.Glob(filepath.Join(s.dir, folder, "*"))
	return paths
}

// store is a rig whose store has an archive.
type store struct {
	*rig.Rig
	bucket *service
}

func withArchive(t *testing.T, test func(store)) {
	t.Helper()
	rig.Local(t, func(r *rig.Rig) { test(attach(r)) })
}

func attach(r *rig.Rig) store {
	r.Helper()
	s := store{r, newService(r)}
	r.OK(r.Local.SetArchive(r.Ctx, leat.Archive{URL: s.bucket.url()}))
	s.sync()
	return s
}

func (s store) sync() {
	s.Helper()
	s.OK(s.DB.SyncArchive(s.Ctx))
}

func (s store) status() messages.ArchiveStatus {
	s.Helper()
	return *rig.Need(s.DB.Status(s.Ctx))(s).Archive
}

func (s store) problems() (kinds []messages.ProblemKind) {
	s.Helper()
	for _, p := range rig.Need(s.DB.Status(s.Ctx))(s).Problems {
		kinds = append(kinds, p.Kind)
	}
	return kinds
}

// add writes one event, a second after whatever came before, and returns its time.
func (s store) add(account string) time.Time {
	s.Helper()
	time.Sleep(time.Second) // on the bubble's clock
	return s.Write(rig.EventsOf(account, int(s.Last())+1, 1)).Time
}

func (s store) restore(options ...leat.RestoreOption) store {
	s.Helper()
	dir := s.TempDir()
	s.OK(leat.Restore(s.Ctx, s.bucket.url(), dir, append(options, leat.CopyUpTo(0))...)) // as if it were large
	return store{rig.New(s.T, dir), s.bucket}
}

func (s store) tryRestore(options ...leat.RestoreOption) error {
	return leat.Restore(s.Ctx, s.bucket.url(), s.TempDir(), options...)
}

// checkRestores compares the store's rows with those restored at each of some moments, and then at the last.
func (s store) checkRestores(moments ...time.Time) {
	s.Helper()
	for _, at := range moments {
		want := s.Scan(leat.Where("_leat_ts", "<=", at))
		rig.Same(s, fmt.Sprint("the rows at ", at), s.restore(leat.AsOf(at)).Scan(), want)
	}
	latest := s.restore()
	rig.Same(s, "the latest rows", latest.Scan(), s.Scan())
	latest.sync()
}

// copyOf returns a new directory with the files of another.
func (s store) copyOf(dir string) string {
	s.Helper()
	copied := filepath.Join(s.TempDir(), "copy")
	s.OK(os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// holders returns the files under a directory that have some text, as it is or compressed as an archive's log is.
func (s store) holders(dir, text string) (paths []string) {
	s.Helper()
	s.OK(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		has := bytes.Contains(data, []byte(text))
		for i := 0; i < min(len(data), 1000) && !has; i++ {
			if size, _ := s2.DecodedLen(data[i:]); size < 1<<16 {
				plain, _ := s2.Decode(nil, data[i:])
				has = bytes.Contains(plain, []byte(text))
			}
		}
		if has {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}
