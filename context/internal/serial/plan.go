package serial

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// plan encodes and decodes the value of one type at an address.
type plan struct {
	encode, decode func(*state, unsafe.Pointer)
	flat           bool
}

type planner struct {
	asKey bool
	begun map[reflect.Type]*plan // lets a type contain itself
}

func (pl *planner) plan(t reflect.Type) (*plan, error) {
	if p := pl.begun[t]; p != nil {
		return p, nil
	}
	p := new(plan)
	pl.begun[t] = p
	var err error
	*p, err = pl.build(t)
	return p, err
}

func (pl *planner) build(t reflect.Type) (plan, error) {
	if t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
		return timePlan, nil
	}
	if marshalsItself(t) {
		return marshalerPlan(t), nil
	}
	switch t.Kind() {
	case reflect.Bool, reflect.Int8, reflect.Uint8:
		return rawPlan(1), nil
	case reflect.Int:
		return integerPlan[int](), nil
	case reflect.Int16:
		return integerPlan[int16](), nil
	case reflect.Int32:
		return integerPlan[int32](), nil
	case reflect.Int64, reflect.Uint64:
		return integerPlan[int64](), nil
	case reflect.Uint, reflect.Uintptr:
		return integerPlan[uint](), nil
	case reflect.Uint16, reflect.Uint32:
		return rawPlan(t.Size()), nil
	case reflect.Float32:
		return floatPlan[float32](pl.asKey), nil
	case reflect.Float64:
		return floatPlan[float64](pl.asKey), nil
	case reflect.Complex64:
		return pl.build(reflect.TypeFor[[2]float32]())
	case reflect.Complex128:
		return pl.build(reflect.TypeFor[[2]float64]())
	case reflect.String:
		return stringPlan, nil
	case reflect.Struct:
		return pl.structPlan(t)
	case reflect.Array:
		return pl.arrayPlan(t)
	case reflect.Slice:
		return pl.slicePlan(t)
	case reflect.Map:
		return pl.mapPlan(t)
	case reflect.Pointer:
		return pl.pointerPlan(t)
	}
	return plan{}, fmt.Errorf("%v is of the kind %v; use a concrete type that holds only data", t, t.Kind())
}

type marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// marshalsItself distrusts methods that may come from an embedded field: they would lose the other fields.
func marshalsItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[marshaler]()) &&
		(t.Kind() != reflect.Struct || !slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return f.Anonymous }))
}

func marshalerPlan(t reflect.Type) plan {
	at := func(p unsafe.Pointer) marshaler { return reflect.NewAt(t, p).Interface().(marshaler) }
	return plan{
		encode: func(s *state, p unsafe.Pointer) {
			b, err := at(p).MarshalBinary()
			s.fail(err)
			s.putNumber(uint64(len(b)))
			s.buf = append(s.buf, b...)
		},
		decode: func(s *state, p unsafe.Pointer) { s.fail(at(p).UnmarshalBinary(slices.Clone(s.take(s.number())))) },
	}
}

func rawPlan(size uintptr) plan {
	return plan{
		encode: func(s *state, p unsafe.Pointer) { s.buf = append(s.buf, unsafe.Slice((*byte)(p), size)...) },
		decode: func(s *state, p unsafe.Pointer) { copy(unsafe.Slice((*byte)(p), size), s.take(uint64(size))) },
		flat:   true,
	}
}

func integerPlan[T int | int16 | int32 | int64 | uint]() plan {
	return plan{
		encode: func(s *state, p unsafe.Pointer) {
			n := int64(*(*T)(p))
			s.putNumber(uint64(n<<1 ^ n>>63))
		},
		decode: func(s *state, p unsafe.Pointer) {
			n := s.number()
			*(*T)(p) = T(int64(n>>1) ^ -int64(n&1))
		},
		flat: true,
	}
}

func floatPlan[T float32 | float64](asKey bool) plan {
	raw := rawPlan(unsafe.Sizeof(T(0)))
	if !asKey {
		return raw
	}
	zero, nan := T(0), T(math.NaN())
	return plan{flat: true, decode: raw.decode, encode: func(s *state, p unsafe.Pointer) {
		if f := float64(*(*T)(p)); f == 0 { // as in Spark, -0 is the same key as 0, and every NaN is one key
			p = unsafe.Pointer(&zero)
		} else if math.IsNaN(f) {
			p = unsafe.Pointer(&nan)
		}
		raw.encode(s, p)
	}}
}

var stringPlan = plan{
	encode: func(s *state, p unsafe.Pointer) {
		s.putNumber(uint64(len(*(*string)(p))))
		s.buf = append(s.buf, *(*string)(p)...)
	},
	decode: func(s *state, p unsafe.Pointer) { *(*string)(p) = string(s.take(s.number())) },
}

func (pl *planner) structPlan(t reflect.Type) (plan, error) {
	type field struct {
		*plan
		offset uintptr
	}
	var fields []field
	flat := true
	for f := range t.Fields() {
		if f.Name == "_" || f.Tag.Get("serial") == "-" {
			continue
		}
		p, err := pl.plan(f.Type)
		if err != nil {
			return plan{}, fmt.Errorf("field %s: %w", f.Name, err)
		}
		fields, flat = append(fields, field{p, f.Offset}), flat && p.flat
	}
	if len(fields) == 0 && t.Size() > 0 { // see state.length
		return plan{encode: func(s *state, _ unsafe.Pointer) { s.putNumber(0) }, decode: func(s *state, _ unsafe.Pointer) { s.number() }}, nil
	}
	return plan{
		encode: func(s *state, p unsafe.Pointer) {
			for _, f := range fields {
				f.encode(s, unsafe.Add(p, f.offset))
			}
		},
		decode: func(s *state, p unsafe.Pointer) {
			for _, f := range fields {
				f.decode(s, unsafe.Add(p, f.offset))
			}
		},
		flat: flat,
	}, nil
}

// each applies step to n consecutive elements of the given size.
func each(s *state, first unsafe.Pointer, n int, size uintptr, step func(*state, unsafe.Pointer)) {
	for i := 0; i < n && size > 0 && s.err == nil; i++ {
		step(s, unsafe.Add(first, uintptr(i)*size))
	}
}

func (pl *planner) arrayPlan(t reflect.Type) (plan, error) {
	element, err := pl.plan(t.Elem())
	n, size := t.Len(), t.Elem().Size()
	return plan{
		encode: func(s *state, p unsafe.Pointer) { each(s, p, n, size, element.encode) },
		decode: func(s *state, p unsafe.Pointer) { each(s, p, n, size, element.decode) },
		flat:   element.flat,
	}, err
}

func (pl *planner) slicePlan(t reflect.Type) (plan, error) {
	element, err := pl.plan(t.Elem())
	size, isBytes := t.Elem().Size(), t.Elem() == reflect.TypeFor[byte]()
	return plan{
		encode: func(s *state, p unsafe.Pointer) {
			v := reflect.NewAt(t, p).Elem()
			if !s.putLength(v.Len(), v.IsNil()) {
				return
			}
			if isBytes {
				s.buf = append(s.buf, v.Bytes()...)
			} else {
				each(s, v.UnsafePointer(), v.Len(), size, element.encode)
			}
			s.depth--
		},
		decode: func(s *state, p unsafe.Pointer) {
			n, ok := s.length(size)
			if !ok {
				return
			}
			v := reflect.MakeSlice(t, n, n)
			s.allocated += n * int(size)
			if isBytes {
				copy(v.Bytes(), s.take(uint64(n)))
			} else {
				each(s, v.UnsafePointer(), n, size, element.decode)
			}
			reflect.NewAt(t, p).Elem().Set(v)
			s.depth--
		},
	}, err
}

func (pl *planner) mapPlan(t reflect.Type) (plan, error) {
	keys, keyErr := pl.plan(t.Key())
	values, valueErr := pl.plan(t.Elem())
	return plan{
		encode: func(s *state, p unsafe.Pointer) {
			m := reflect.NewAt(t, p).Elem()
			if !s.putLength(m.Len(), m.IsNil()) {
				return
			}
			key, value := reflect.New(t.Key()), reflect.New(t.Elem())
			for entry := m.MapRange(); s.err == nil && entry.Next(); {
				key.Elem().SetIterKey(entry)
				value.Elem().SetIterValue(entry)
				keys.encode(s, key.UnsafePointer())
				values.encode(s, value.UnsafePointer())
			}
			s.depth--
		},
		decode: func(s *state, p unsafe.Pointer) {
			n, ok := s.length(t.Key().Size())
			if !ok {
				return
			}
			m := reflect.MakeMapWithSize(t, n)
			s.allocated += max(2*n, 8) * int(t.Key().Size()+t.Elem().Size()) // a map keeps spare slots
			key, value := reflect.New(t.Key()), reflect.New(t.Elem())
			for ; n > 0 && s.err == nil; n-- {
				key.Elem().SetZero()
				value.Elem().SetZero()
				keys.decode(s, key.UnsafePointer())
				values.decode(s, value.UnsafePointer())
				m.SetMapIndex(key.Elem(), value.Elem())
			}
			reflect.NewAt(t, p).Elem().Set(m)
			s.depth--
		},
	}, errors.Join(keyErr, valueErr)
}

func (pl *planner) pointerPlan(t reflect.Type) (plan, error) {
	if pl.asKey {
		return plan{}, fmt.Errorf("a key cannot hold the pointer %v, whose identity does not survive a shuffle", t)
	}
	target, err := pl.plan(t.Elem())
	return plan{
		encode: func(s *state, p unsafe.Pointer) {
			if to := *(*unsafe.Pointer)(p); s.putLength(0, to == nil) {
				target.encode(s, to)
				s.depth--
			}
		},
		decode: func(s *state, p unsafe.Pointer) {
			if _, ok := s.length(0); ok {
				to := reflect.New(t.Elem()).UnsafePointer()
				s.allocated += int(t.Elem().Size())
				target.decode(s, to)
				*(*unsafe.Pointer)(p) = to
				s.depth--
			}
		},
	}, err
}
