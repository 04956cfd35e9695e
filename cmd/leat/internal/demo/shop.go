package demo

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const (
	beat       = 50 * time.Millisecond
	openOrders = 40
	shopViews  = `
CREATE MATERIALIZED VIEW page_stats AS ` +
		`SELECT page, count(*) AS views, avg(ms) AS mean_ms, max(ms) AS worst_ms FROM clicks GROUP BY page;
CREATE MATERIALIZED VIEW order_book AS ` +
		`SELECT status, count(*) AS orders, sum(cents) AS cents FROM orders GROUP BY status;
CREATE TRANSFORM find_slow INTO slow_clicks AS SELECT page, country, ms FROM clicks WHERE ms > 250;
CREATE MATERIALIZED VIEW slow_countries AS SELECT country, count(*) AS clicks FROM slow_clicks GROUP BY country`
	slowPages = `STREAM SELECT page, ms FROM clicks WHERE ms > 500`
)

var (
	pages     = []string{"/", "/search", "/product", "/cart", "/checkout", "/help", "/account"}
	countries = []string{"US", "DE", "IN", "BR", "JP", "GB", "KE", "NZ"}
	customers = []string{"Ada", "Björn", "Chidi", "Dolores", "Eun-ji", "Farid", "Grace", "陽翔"}
	statuses  = []string{"placed", "paid", "packed", "shipped"}
	cities    = []string{"Nairobi", "Osaka", "Porto", "Quito"}
)

type click struct {
	Page    string `leat:"page,key"`
	Visitor int64  `leat:"visitor"` // above 2^53, to show that the console does not round it
	Country string `leat:"country"`
	Millis  int32  `leat:"ms"`
}

type order struct {
	ID       int64  `leat:"id,primary"`
	Customer string `leat:"customer"`
	Status   string `leat:"status"`
	Cents    int64  `leat:"cents"`
}

type reading struct {
	Warehouse string    `leat:"warehouse,key"`
	At        time.Time `leat:"taken_at"`
	Celsius   float64   `leat:"celsius"`
}

// Shop is the traffic of an imaginary web shop, for the console to show.
type Shop struct {
	db       *leat.DB
	clicks   *leat.Stream[click]
	readings *leat.Stream[reading]
	orders   *leat.Table[order]
	opened   time.Time
	book     [openOrders]order
	lastID   int64
}

// OpenShop makes the shop's relations in a new store.
func OpenShop(ctx context.Context, db *leat.DB) (_ *Shop, err error) {
	s := &Shop{db: db, opened: time.Now()}
	if s.clicks, err = leat.Declare[click](ctx, db, "clicks"); err != nil {
		return nil, err
	}
	if s.readings, err = leat.Declare[reading](ctx, db, "readings"); err != nil {
		return nil, err
	}
	if s.orders, err = leat.DeclareTable[order](ctx, db, "orders"); err != nil {
		return nil, err
	}
	if _, err := db.Exec(ctx, shopViews); err != nil && !errors.Is(err, leat.ErrUnsupported) {
		return nil, err
	}
	return s, nil
}

// Run writes and subscribes until ctx ends. A part that fails, as it may once a visitor has dropped
// or altered its relation, is reported and leaves the others running.
func (s *Shop) Run(ctx context.Context, report func(error)) {
	var parts sync.WaitGroup
	for _, part := range []func(context.Context) error{
		every(beat, s.browse), every(2*beat, s.trade), every(5*beat, s.measure),
		s.watchCheckout, s.watchSlowPages, s.mail,
	} {
		parts.Go(func() {
			if err := part(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, leat.ErrUnsupported) {
				report(fmt.Errorf("a part of the demo has stopped: %w", err))
			}
		})
	}
	parts.Wait()
}

func every(interval time.Duration, step func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for ticks := time.Tick(interval); ; {
			if err := step(ctx); err != nil {
				return err
			}
			select {
			case <-ticks:
			case <-ctx.Done():
				return nil
			}
		}
	}
}

// wave goes from 0 to 1 and back once in each period.
func (s *Shop) wave(period time.Duration) float64 {
	return (1 + math.Sin(2*math.Pi*float64(time.Since(s.opened))/float64(period))) / 2
}

// popular picks an item, the earlier ones more often.
func popular(items []string) string { return items[min(rand.IntN(len(items)), rand.IntN(len(items)))] }

func (s *Shop) browse(ctx context.Context) error {
	rows := make([]click, 1+rand.IntN(3)+int(14*s.wave(40*time.Second)+6*s.wave(7*time.Second)))
	for i := range rows {
		rows[i] = click{popular(pages), 1<<62 + rand.Int64N(5000), popular(countries), int32(8 + 90*rand.ExpFloat64())}
	}
	_, err := s.clicks.Append(ctx, rows)
	return err
}

// trade moves one order on: it is placed, passes through each status, and is deleted.
func (s *Shop) trade(ctx context.Context) (err error) {
	switch o := &s.book[rand.IntN(openOrders)]; o.Status {
	case "":
		s.lastID++
		*o = order{s.lastID, popular(customers), statuses[0], 500 + rand.Int64N(20000)}
		_, err = s.orders.Upsert(ctx, []order{*o})
	case statuses[len(statuses)-1]:
		_, err = s.orders.Delete(ctx, []any{o.ID})
		*o = order{}
	default:
		o.Status = statuses[slices.Index(statuses, o.Status)+1]
		_, err = s.orders.Upsert(ctx, []order{*o})
	}
	return err
}

func (s *Shop) measure(ctx context.Context) error {
	var rows []reading
	for i, city := range cities {
		celsius := 4 + float64(i) + 3*s.wave(time.Duration(50+20*i)*time.Second) + rand.NormFloat64()/5
		rows = append(rows, reading{city, time.Now(), math.Round(10*celsius) / 10})
	}
	_, err := s.readings.Append(ctx, rows)
	return err
}

func drain(steps iter.Seq2[messages.Commit, error]) error {
	for _, err := range steps {
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Shop) watchCheckout(ctx context.Context) error {
	return drain(s.db.Subscribe(ctx, "clicks", leat.Key("/checkout")))
}

func (s *Shop) watchSlowPages(ctx context.Context) error { return drain(s.db.Live(ctx, slowPages)) }

// mail is a named subscription that is slow for half of each half minute, so that there is lag to see.
func (s *Shop) mail(ctx context.Context) error {
	for commit, err := range s.orders.Subscribe(ctx, leat.FromStart(), leat.Named("mailer")) {
		if err != nil {
			return err
		}
		if s.wave(30*time.Second) > 0.5 {
			select {
			case <-time.After(10 * beat):
			case <-ctx.Done():
			}
		}
		if commit.Cursor != "" {
			if err := s.db.AckThrough(ctx, "mailer", commit.Cursor); err != nil {
				return err
			}
		}
	}
	return nil
}
