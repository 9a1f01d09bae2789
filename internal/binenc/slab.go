package binenc

import (
	"reflect"
	"unsafe"
)

const maxSlab = 256 << 10

// A slab hands out values of one type from a few large allocations.
// Allocating each by itself took a third of the time of loading.
type slab struct {
	memory     unsafe.Pointer
	used, size uintptr
	unpooled   bool  // each request gets an allocation of its own
	allocated  int64 // bytes, in all
}

// take returns the address of n zero elements of sliceType. size is that of one element.
func (s *slab) take(sliceType reflect.Type, size uintptr, n int) unsafe.Pointer {
	need := size * uintptr(n)
	if s.unpooled || need == 0 || need > maxSlab/8 {
		s.allocated += int64(need)
		return newArray(sliceType, n)
	}
	if need > s.size-s.used {
		count := max(n, int(min(2*s.size, maxSlab)/size)) // a small snapshot gets small slabs
		s.memory, s.used, s.size = newArray(sliceType, count), 0, size*uintptr(count)
		s.allocated += int64(s.size)
	}
	s.used += need
	return unsafe.Add(s.memory, s.used-need)
}

func newArray(sliceType reflect.Type, n int) unsafe.Pointer {
	if n == 1 { // saves the allocation of a slice header
		return reflect.New(sliceType.Elem()).UnsafePointer()
	}
	return reflect.MakeSlice(sliceType, n, n).UnsafePointer()
}
