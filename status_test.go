package leat_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// BenchmarkStatus should take the same time with few timers as with many.
func BenchmarkStatus(b *testing.B) {
	type reminder struct{ N int64 }
	for _, timers := range []int{100, 100_000} {
		b.Run(fmt.Sprint(timers, " timers"), func(b *testing.B) {
			check := func(err error) {
				if err != nil {
					b.Fatal(err)
				}
			}
			ctx := b.Context()
			db, err := leat.Open(ctx, b.TempDir())
			check(err)
			defer func() { check(db.Close()) }()
			reminders, err := leat.Declare[reminder](ctx, db, "reminders")
			check(err)
			later := leat.At(time.Now().Add(time.Hour))
			for range timers {
				_, err := reminders.Append(ctx, []reminder{{1}}, later)
				check(err)
			}
			check(db.Seal(ctx, messages.Timers))
			for b.Loop() {
				_, err := db.Status(ctx)
				check(err)
			}
		})
	}
}
