package format

import "testing"

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes(2047), "2047.0 B"}, {Bytes(2048), "2.0 KiB"}, {Bytes(8<<20 + 1<<18), "8.3 MiB"}, {Bytes(1 << 62), "4.0 EiB"},
		{Millis(999), "999 ms"}, {Millis(1250), "1.3 s"}, {Millis(60_000), "1.0 m"}, {Millis(3_600_000), "1.00 h"},
		{Count(-1234567), "-1,234,567"}, {Count(123), "123"}, {Tenths(12345), "1,234.5"}, {Tenths(2500), "250"},
		{Size(1929), "1929 B"}, {Size(2048), "2.0 KiB"}, {Duration(1250), "1.3 s"}, {Duration(204_000), "3 min 24 s"},
		{Duration(7_500_000), "2 h 05 min"}, {Duration(76 * hour), "3 d 4 h"},
		{SignedDuration(-20), "-20 ms"}, {Nanoseconds(15e5), "1.5 ms"},
		{CoreTime(204_000), "3.4 core-minutes"}, {CoreTime(1250 * hour), "1,250 core-hours"},
		{Attempt("a", ""), "a"}, {Attempt("a", "2"), "a/2"}, {Clip("éèe", 2), "éè…"}, {Clip("éè", 2), "éè"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
