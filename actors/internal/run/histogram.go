package run

import (
	"slices"
	"sync"

	"github.com/leatdb/leat/messages"
)

// Histogram counts values in buckets, each twice as wide as the one before. Any goroutine may use it.
type Histogram struct {
	name   string
	bounds []float64

	mu     sync.Mutex
	counts []uint64 // one more than there are bounds
	sum    float64
}

// NewHistogram returns one whose first bucket ends at a value.
func NewHistogram(name string, first float64, buckets int) *Histogram {
	h := &Histogram{name: name, counts: make([]uint64, buckets+1)}
	for i := range buckets {
		h.bounds = append(h.bounds, first*float64(int64(1)<<i))
	}
	return h
}

// Observe counts some values.
func (h *Histogram) Observe(values ...float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, value := range values {
		bucket, _ := slices.BinarySearch(h.bounds, value)
		h.counts[bucket]++
		h.sum += value
	}
}

// Metric returns what it has counted.
func (h *Histogram) Metric() messages.Metric {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := messages.Metric{Name: h.name, Value: h.sum}
	for i, count := range h.counts {
		m.Count += count
		if i < len(h.bounds) {
			m.Buckets = append(m.Buckets, messages.Bucket{UpTo: h.bounds[i], Count: m.Count})
		}
	}
	return m
}
