package serial

import (
	"sync"
	"time"
	"unsafe"
)

// timePlan keeps a time's location. MarshalBinary keeps only the offset, which
// gives other dates and hours once a change of the clocks lies in between.
var timePlan = plan{
	encode: func(s *state, p unsafe.Pointer) {
		t := (*time.Time)(p)
		_, offset := t.Zone()
		s.putNumber(uint64(t.Unix()))
		s.putNumber(uint64(t.Nanosecond()))
		s.putNumber(uint64(uint32(offset)))
		name := t.Location().String()
		s.putNumber(uint64(len(name)))
		s.buf = append(s.buf, name...)
	},
	decode: func(s *state, p unsafe.Pointer) {
		seconds, nanos, offset := int64(s.number()), int64(s.number()), int(int32(s.number()))
		name := string(s.take(s.number()))
		t := time.Unix(seconds, nanos).In(locationNamed(name))
		if _, found := t.Zone(); found != offset || t.Location().String() != name {
			t = t.In(time.FixedZone(name, offset))
		}
		*(*time.Time)(p) = t
	},
}

var locations sync.Map // name → *time.Location

// locationNamed returns UTC for a name that the time zone database lacks.
func locationNamed(name string) *time.Location {
	if l, ok := locations.Load(name); ok {
		return l.(*time.Location)
	}
	l, err := time.LoadLocation(name)
	if err != nil {
		l = time.UTC
	}
	locations.Store(name, l)
	return l
}
