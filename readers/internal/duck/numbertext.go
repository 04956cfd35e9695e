//go:build cgo

package duck

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// exactNumber is one of DuckDB's types of integer or decimal. Text is cast to it only if that rounds nothing.
type exactNumber struct {
	name             string
	width            int // in bytes
	unsigned         bool
	precision, scale int // both are 0 for an integer
}

var integerTypes = map[capi.Type]exactNumber{
	capi.TypeTinyInt:   {name: "TINYINT", width: 1},
	capi.TypeSmallInt:  {name: "SMALLINT", width: 2},
	capi.TypeInteger:   {name: "INTEGER", width: 4},
	capi.TypeBigInt:    {name: "BIGINT", width: 8},
	capi.TypeHugeInt:   {name: "HUGEINT", width: 16},
	capi.TypeUTinyInt:  {name: "UTINYINT", width: 1, unsigned: true},
	capi.TypeUSmallInt: {name: "USMALLINT", width: 2, unsigned: true},
	capi.TypeUInteger:  {name: "UINTEGER", width: 4, unsigned: true},
	capi.TypeUBigInt:   {name: "UBIGINT", width: 8, unsigned: true},
	capi.TypeUHugeInt:  {name: "UHUGEINT", width: 16, unsigned: true},
}

const maxPrecision = 38

// exactNumberTypes returns every such type. The caller destroys them.
func exactNumberTypes() []capi.LogicalType {
	var all []capi.LogicalType
	for id := range integerTypes {
		all = append(all, capi.CreateLogicalType(id))
	}
	for precision := uint8(1); precision <= maxPrecision; precision++ {
		for scale := range precision + 1 {
			all = append(all, capi.CreateDecimalType(precision, scale))
		}
	}
	return all
}

func exactNumberOf(logical capi.LogicalType) exactNumber {
	if integer, ok := integerTypes[capi.GetTypeId(logical)]; ok {
		return integer
	}
	precision, scale := int(capi.DecimalWidth(logical)), int(capi.DecimalScale(logical))
	t := messages.Type{Kind: messages.KindDecimal, Precision: precision, Scale: scale}
	return exactNumber{name: t.String(), width: slotWidth(t), precision: precision, scale: scale}
}

func (t exactNumber) store(text string, data unsafe.Pointer, row int) bool {
	slot := bytesAt(data, row, t.width)
	if t.precision == 0 && t.width <= 8 { // the usual spelling needs no big number
		small, err := strconv.ParseInt(text, 10, 8*t.width)
		if err == nil && (small >= 0 || !t.unsigned) {
			var bytes [8]byte
			binary.LittleEndian.PutUint64(bytes[:], uint64(small))
			copy(slot, bytes[:])
			return true
		}
	}
	units, _ := t.parse(text)
	if units == nil || !t.holds(units) {
		return false
	}
	if units.Sign() < 0 { // two's complement
		units.Add(units, new(big.Int).Lsh(big.NewInt(1), uint(8*t.width)))
	}
	slices.Reverse(units.FillBytes(slot))
	return true
}

func (t exactNumber) holds(units *big.Int) bool {
	switch {
	case t.unsigned:
		return units.Sign() >= 0 && units.BitLen() <= 8*t.width
	case units.Sign() < 0:
		return new(big.Int).Not(units).BitLen() < 8*t.width
	}
	return units.BitLen() < 8*t.width
}

var (
	inBaseTen   = regexp.MustCompile(`^([-+]?)(\d+(?:_\d+)*)?(?:\.(\d+(?:_\d+)*)?)?(?:[eE]([-+]?\d+))?$`)
	inOtherBase = regexp.MustCompile(`^0[xXbB][[:xdigit:]_]{1,256}$`)
)

// parse returns the number that text spells, as a count of the type's last place. That is nil
// if it is no number, if it has too many digits, or if it would have to be rounded.
func (t exactNumber) parse(text string) (units *big.Int, rounded bool) {
	text = strings.TrimSpace(text)
	if t.precision == 0 && inOtherBase.MatchString(text) {
		units, _ = new(big.Int).SetString(text, 0)
		return units, false
	}
	parts := inBaseTen.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return nil, false
	}
	sign, fraction := parts[1], strings.ReplaceAll(parts[3], "_", "")
	all := strings.TrimLeft(strings.ReplaceAll(parts[2], "_", "")+fraction, "0")
	digits := strings.TrimRight(all, "0")
	if digits == "" {
		return new(big.Int), false
	}
	exponent, _ := strconv.ParseInt(parts[4], 10, 30) // it is 0 if absent, and the nearest limit if too large
	zeros := len(all) - len(digits) - len(fraction) + int(exponent) + t.scale
	most := t.precision
	if most == 0 {
		most = maxPrecision + 1 // the widest integers have one digit more than any decimal
	}
	if zeros < 0 || len(digits)+zeros > most {
		return nil, zeros < 0
	}
	units, _ = new(big.Int).SetString(sign+digits+strings.Repeat("0", zeros), 10)
	return units, false
}

func (t exactNumber) refusal(text string) string {
	if _, rounded := t.parse(text); rounded {
		return fmt.Sprintf("%.60q would be rounded to fit %s: write CAST(… AS DOUBLE) to keep its fraction, "+
			"or CAST(… AS %[2]s) to round it", text, t.name)
	}
	return fmt.Sprintf("Could not convert string %.60q to %s", text, t.name)
}
