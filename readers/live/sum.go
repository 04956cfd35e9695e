package live

import (
	"math"
	"math/big"
	"slices"

	"github.com/leatdb/leat/messages"
)

// sum adds integers or floats with no rounding, so taking a value away restores what
// was there before. It is a number in base 2^32 whose digits are signed and may run
// over, and it has only the digits that its values have reached.
type sum struct {
	digits []int64
	low    int // the power of the base that the first digit stands for

	nans, above, below int64 // how many values are NaN, +Inf and -Inf
}

const (
	digitBits = 32
	digitMask = 1<<digitBits - 1
	// A digit is carried once it passes this, which leaves room for any one addition.
	digitLimit = 1 << 61
)

// add adds a number's cell, or takes it away if sign is -1.
func (s *sum) add(kind messages.Kind, cell []byte, sign int64) {
	switch kind {
	case messages.KindFloat, messages.KindDouble:
		s.addFloat(float(cell), sign)
	case messages.KindBoolean:
		s.addSigned(int64(cell[0]), 0, sign)
	case messages.KindInteger:
		s.addSigned(int64(int32(le.Uint32(cell))), 0, sign)
	case messages.KindBigInt:
		s.addSigned(int64(le.Uint64(cell)), 0, sign)
	case messages.KindUBigInt:
		s.addShifted(le.Uint64(cell), 0, sign)
	default:
		s.addShifted(le.Uint64(cell), 0, sign)
		s.addSigned(int64(le.Uint64(cell[8:])), 64, sign)
	}
}

func (s *sum) addFloat(x float64, sign int64) {
	switch {
	case math.IsNaN(x):
		s.nans += sign
	case math.IsInf(x, 1):
		s.above += sign
	case math.IsInf(x, -1):
		s.below += sign
	default:
		fraction, exponent := math.Frexp(x)
		s.addSigned(int64(fraction*(1<<53)), exponent-53, sign)
	}
}

func (s *sum) addSigned(n int64, shift int, sign int64) {
	if n < 0 {
		n, sign = -n, -sign
	}
	s.addShifted(uint64(n), shift, sign)
}

// addShifted adds sign × n × 2^shift.
func (s *sum) addShifted(n uint64, shift int, sign int64) {
	power := shift >> 5 // shift / digitBits, rounded down even if it is negative
	within := uint(shift & (digitBits - 1))
	s.bump(power, sign*int64(n<<within&digitMask))
	rest := n >> (digitBits - within)
	s.bump(power+1, sign*int64(rest&digitMask))
	s.bump(power+2, sign*int64(rest>>digitBits))
}

// bump adds to the digit for a power of the base, and makes that digit if it is not there yet.
func (s *sum) bump(power int, by int64) {
	switch {
	case by == 0:
		return
	case len(s.digits) == 0:
		s.digits = make([]int64, 1)
		s.low = power
	case power < s.low:
		s.digits = slices.Insert(s.digits, 0, make([]int64, s.low-power)...)
		s.low = power
	case power >= s.low+len(s.digits):
		s.digits = append(s.digits, make([]int64, power-s.low-len(s.digits)+1)...)
	}
	digit := &s.digits[power-s.low]
	*digit += by
	if *digit > digitLimit || *digit < -digitLimit {
		carry := *digit >> digitBits
		*digit &= digitMask
		s.bump(power+1, carry)
	}
}

// scaled returns the sum of the finite values, divided by what the first digit stands for.
func (s *sum) scaled() *big.Int {
	total, digit := new(big.Int), new(big.Int)
	for _, d := range slices.Backward(s.digits) {
		total.Add(total.Lsh(total, digitBits), digit.SetInt64(d))
	}
	return total
}

// integer returns the sum of integers.
func (s *sum) integer() *big.Int {
	total := s.scaled()
	return total.Lsh(total, uint(max(s.low, 0)*digitBits))
}

// float returns the float nearest to the sum.
func (s *sum) float() float64 {
	switch {
	case s.nans > 0, s.above > 0 && s.below > 0:
		return math.NaN()
	case s.above > 0:
		return math.Inf(1)
	case s.below > 0:
		return math.Inf(-1)
	}
	exact := new(big.Float).SetInt(s.scaled())
	nearest, _ := exact.SetMantExp(exact, s.low*digitBits).Float64()
	return nearest
}

var (
	twoTo128      = new(big.Int).Lsh(big.NewInt(1), 128)
	hugeIntLimit  = new(big.Int).Lsh(big.NewInt(1), 127)
	decimalLimit  = new(big.Int).Exp(big.NewInt(10), big.NewInt(maxPrecision), nil)
	leastHugeInt  = new(big.Int).Neg(hugeIntLimit)
	errSumTooWide = messages.ErrInvalid.Errorf("overflow: a sum does not fit in 38 digits: cast its argument to DOUBLE")
)

const maxPrecision = 38

// cell returns the sum as a DOUBLE, a HUGEINT or a DECIMAL of the greatest precision.
func (s *sum) cell(kind messages.Kind) ([]byte, error) {
	if kind == messages.KindDouble {
		return doubleCell(s.float()), nil
	}
	total := s.integer()
	if total.Cmp(hugeIntLimit) >= 0 || total.Cmp(leastHugeInt) < 0 {
		return nil, errSumTooWide
	}
	if kind == messages.KindDecimal && total.CmpAbs(decimalLimit) >= 0 {
		return nil, errSumTooWide
	}
	if total.Sign() < 0 {
		total.Add(total, twoTo128)
	}
	cell := total.FillBytes(make([]byte, 16))
	slices.Reverse(cell)
	return cell, nil
}

func doubleCell(x float64) []byte { return le.AppendUint64(nil, math.Float64bits(x)) }

// mean divides the sum of count values of a type. It rounds as DuckDB does on x86-64 for an
// avg alone. Beside a sum or a count of the same values, DuckDB's own last digit may differ.
func (s *sum) mean(t messages.Type, count int64) float64 {
	if isFloat(t) {
		return s.float() / float64(count)
	}
	bits := uint(64)
	if t.Kind == messages.KindDecimal && t.Precision <= 4 {
		bits = 53
	}
	total := new(big.Float).SetPrec(bits).SetInt(s.integer())
	divisor := new(big.Float).SetPrec(bits).SetInt64(count)
	divisor.Mul(divisor, big.NewFloat(math.Pow10(t.Scale)))
	mean, _ := total.Quo(total, divisor).Float64()
	return mean
}
