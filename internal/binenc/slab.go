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
	allocated  int64 // bytes, in all
}

// take returns the address of n zero values of a type whose size is given.
func (s *slab) take(t reflect.Type, size uintptr, n int) unsafe.Pointer {
	size = max(size, 1)
	need := size * uintptr(n)
	if need > maxSlab/8 {
		s.allocated += int64(need)
		return allocate(t, n)
	}
	if need > s.size-s.used {
		count := max(n, int(min(2*s.size, maxSlab)/size)) // a small value gets small slabs
		s.memory, s.used, s.size = allocate(t, count), 0, size*uintptr(count)
		s.allocated += int64(s.size)
	}
	s.used += need
	return unsafe.Add(s.memory, s.used-need)
}

func allocate(t reflect.Type, n int) unsafe.Pointer {
	if t.Size() == 0 {
		t = reflect.TypeFor[byte]()
	}
	return reflect.MakeSlice(reflect.SliceOf(t), n, n).UnsafePointer()
}
