package codec

import (
	"math/big"
	"testing"

	"github.com/leatdb/leat/messages/fault"
)

// The library's arithmetic wraps round, so the ends of its range are where a wrong number could get in.
func TestWholeNumbersAreExactOrRefusedAroundEveryBound(t *testing.T) {
	power := func(base, n int64) *big.Int { return new(big.Int).Exp(big.NewInt(base), big.NewInt(n), nil) }
	holds := map[string]func(v *big.Int) bool{
		"BIGINT":        (*big.Int).IsInt64,
		"UBIGINT":       (*big.Int).IsUint64,
		"DECIMAL(38,0)": func(v *big.Int) bool { return v.CmpAbs(power(10, 38)) < 0 },
		"HUGEINT":       func(v *big.Int) bool { return v.BitLen() < 128 || new(big.Int).Not(v).BitLen() < 128 },
	}
	var values []*big.Int
	for _, bound := range []*big.Int{
		power(10, 18), power(2, 63), power(10, 19), power(2, 64), power(10, 38), power(2, 127), power(2, 128),
	} {
		for step := int64(-12); step <= 12; step++ {
			v := new(big.Int).Add(bound, big.NewInt(step))
			values = append(values, v, new(big.Int).Neg(v))
		}
	}
	for spelled, fits := range holds {
		typ := must(ParseType(spelled))
		for _, v := range values {
			for _, given := range []any{v, v.String(), v.String() + ".00"} {
				cell, err := typ.Cell(given)
				if (err == nil) != fits(v) || err == nil && typ.Format(cell) != v.String() {
					t.Errorf("%s from the %T %v = %s, %v", typ, given, given, typ.Format(cell), err)
				}
			}
		}
	}
}

func TestTheLeastInt128IsNoDecimal(t *testing.T) {
	least := must(Type{Kind: KindHugeInt}.Cell("-170141183460469231731687303715884105728"))
	wantError(t, Check(&Type{Kind: KindDecimal, Precision: maxPrecision}, least), fault.ErrInvalid, "cannot hold")
}
