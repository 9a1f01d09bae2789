package format

import "testing"

func TestUnitsAreWordedAsInSpark(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes(2047), "2047.0 B"}, {Bytes(2048), "2.0 KiB"}, {Bytes(8<<20 + 1<<18), "8.3 MiB"}, {Bytes(1 << 62), "4.0 EiB"},
		{Millis(999), "999 ms"}, {Millis(1250), "1.3 s"}, {Millis(60_000), "1.0 m"}, {Millis(3_600_000), "1.00 h"},
		{Count(-1234567), "-1,234,567"}, {Count(123), "123"}, {Tenths(12345), "1,234.5"}, {Tenths(2500), "250"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
