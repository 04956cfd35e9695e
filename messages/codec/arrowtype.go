package codec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"github.com/leatdb/leat/messages/fault"
)

// hugeIntDigits is how many digits an int128 can have: one more than a decimal128.
const hugeIntDigits = maxPrecision + 1

var (
	arrowUUID    = extensions.NewUUIDType()
	arrowJSON, _ = extensions.NewJSONType(arrow.BinaryTypes.String) // it fails only for storage that is not a string
)

var arrowTypes = map[Kind]arrow.DataType{
	KindBoolean:     arrow.FixedWidthTypes.Boolean,
	KindInteger:     arrow.PrimitiveTypes.Int32,
	KindBigInt:      arrow.PrimitiveTypes.Int64,
	KindUBigInt:     arrow.PrimitiveTypes.Uint64,
	KindHugeInt:     &arrow.Decimal256Type{Precision: hugeIntDigits},
	KindFloat:       arrow.PrimitiveTypes.Float32,
	KindDouble:      arrow.PrimitiveTypes.Float64,
	KindText:        arrow.BinaryTypes.String,
	KindBlob:        arrow.BinaryTypes.Binary,
	KindUUID:        arrowUUID,
	KindDate:        arrow.FixedWidthTypes.Date32,
	KindTimestamp:   &arrow.TimestampType{Unit: arrow.Microsecond},
	KindTimestampTZ: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	KindTimestampNS: &arrow.TimestampType{Unit: arrow.Nanosecond},
	KindJSON:        arrowJSON,
	KindTime:        arrow.FixedWidthTypes.Time64us,
	KindInterval:    arrow.FixedWidthTypes.MonthDayNanoInterval,
}

// ArrowType returns the Arrow type in which values of a type are given out.
func ArrowType(t *Type) arrow.DataType {
	switch t.Kind {
	case KindDecimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case KindBytes:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.Size}
	case KindList:
		return arrow.ListOf(ArrowType(t.part(0)))
	case KindMap:
		return arrow.MapOf(ArrowType(t.part(0)), ArrowType(t.part(1)))
	case KindStruct:
		fields := make([]arrow.Field, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = arrow.Field{Name: f.Name, Type: ArrowType(&f.Type), Nullable: true}
		}
		return arrow.StructOf(fields...)
	}
	return arrowTypes[t.Kind]
}

var arrowKinds = map[arrow.Type]Kind{
	arrow.BOOL: KindBoolean,
	arrow.INT8: KindInteger, arrow.INT16: KindInteger, arrow.INT32: KindInteger,
	arrow.UINT8: KindInteger, arrow.UINT16: KindInteger,
	arrow.INT64: KindBigInt, arrow.UINT32: KindBigInt, arrow.UINT64: KindUBigInt,
	arrow.FLOAT16: KindFloat, arrow.FLOAT32: KindFloat, arrow.FLOAT64: KindDouble,
	arrow.STRING: KindText, arrow.LARGE_STRING: KindText, arrow.STRING_VIEW: KindText, arrow.NULL: KindText,
	arrow.BINARY: KindBlob, arrow.LARGE_BINARY: KindBlob, arrow.BINARY_VIEW: KindBlob,
	arrow.DATE32: KindDate, arrow.DATE64: KindDate,
	arrow.TIME32: KindTime, arrow.TIME64: KindTime,
	arrow.DURATION: KindInterval, arrow.INTERVAL_MONTHS: KindInterval,
	arrow.INTERVAL_DAY_TIME: KindInterval, arrow.INTERVAL_MONTH_DAY_NANO: KindInterval,
}

var extensionKinds = map[string]Kind{"arrow.uuid": KindUUID, "arrow.json": KindJSON, "arrow.bool8": KindBoolean}

// TypeOfArrow returns the valid type that holds the values of an Arrow type.
func TypeOfArrow(dt arrow.DataType) (Type, error) {
	t, err := typeOfArrow(dt)
	if err != nil {
		return t, err
	}
	return t, Validate(t)
}

func typeOfArrow(dt arrow.DataType) (Type, error) {
	switch dt := dt.(type) {
	case nil:
		return Type{}, fault.ErrInvalid.Errorf("the Arrow field has no type")
	case arrow.ExtensionType:
		if kind, ok := extensionKinds[dt.ExtensionName()]; ok {
			return Type{Kind: kind}, nil
		}
		return typeOfArrow(dt.StorageType())
	case *arrow.DictionaryType:
		return typeOfArrow(dt.ValueType)
	case *arrow.RunEndEncodedType:
		return typeOfArrow(dt.Encoded())
	case *arrow.FixedSizeBinaryType:
		return Type{Kind: KindBytes, Size: dt.ByteWidth}, nil
	case *arrow.TimestampType:
		switch {
		case dt.Unit == arrow.Nanosecond:
			return Type{Kind: KindTimestampNS}, nil
		case dt.TimeZone != "":
			return Type{Kind: KindTimestampTZ}, nil
		}
		return Type{Kind: KindTimestamp}, nil
	case arrow.DecimalType:
		precision, scale := int(dt.GetPrecision()), int(dt.GetScale())
		if precision == hugeIntDigits && scale == 0 {
			return Type{Kind: KindHugeInt}, nil
		}
		return Type{Kind: KindDecimal, Precision: max(precision, scale, precision-scale), Scale: max(scale, 0)}, nil
	case *arrow.MapType:
		key, err := typeOfArrow(dt.KeyType())
		if err != nil {
			return key, err
		}
		value, err := typeOfArrow(dt.ItemType())
		return mapOf(key, value), err
	case arrow.ListLikeType:
		element, err := typeOfArrow(dt.Elem())
		return listOf(element), err
	case *arrow.StructType:
		t := Type{Kind: KindStruct}
		for _, f := range dt.Fields() {
			part, err := typeOfArrow(f.Type)
			if err != nil {
				return t, fault.Inside(err, "field %q", f.Name)
			}
			t.Fields = append(t.Fields, Field{f.Name, part})
		}
		return t, nil
	}
	if kind, ok := arrowKinds[dt.ID()]; ok {
		return Type{Kind: kind}, nil
	}
	return Type{}, fault.ErrInvalid.Errorf("no column type holds the Arrow type %s: cast it first", dt)
}
