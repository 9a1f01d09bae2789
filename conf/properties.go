package conf

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	blanks        = " \t\f"
	byteOrderMark = "\uFEFF"
)

var toLineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parseProperties reads the format of java.util.Properties and, as Spark does,
// trims the values. Go's libraries for it differ from Java on surrogate pairs
// and continued lines, and Spark must read the same file to the same values.
func parseProperties(data []byte) (map[string]string, error) {
	// Windows tools write UTF-16, with a byte order mark.
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	lines := strings.Split(toLineFeeds.Replace(string(data)), "\n")
	for i := 0; i < len(lines); i++ {
		number := i + 1
		// A byte order mark can start any line of files that were concatenated.
		line := strings.TrimLeft(lines[i], blanks+byteOrderMark)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		var whole strings.Builder
		for isContinued(line) {
			whole.WriteString(line[:len(line)-1])
			line = ""
			i++
			if i < len(lines) {
				line = strings.TrimLeft(lines[i], blanks)
			}
		}
		whole.WriteString(line)
		key, value, err := parseEntry(whole.String())
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if key != "" {
			values[key] = value
		}
	}
	return values, nil
}

func isContinued(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

func parseEntry(line string) (key, value string, err error) {
	if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
		return "", "", errors.New("the text is not UTF-8; save the file in that encoding")
	}
	end := 0
	for end < len(line) && !strings.Contains("=:"+blanks, line[end:end+1]) {
		if line[end] == '\\' {
			end++
		}
		end++
	}
	value = strings.TrimLeft(line[end:], blanks)
	if value != "" && (value[0] == '=' || value[0] == ':') {
		value = value[1:]
	}
	if key, err = unescape(line[:end]); err != nil {
		return "", "", err
	}
	if err := findMistake(line, line[:end], strings.Trim(value, blanks)); err != nil {
		return "", "", err
	}
	value, err = unescape(value)
	// Spark keeps line breaks, which only an escape can have put there.
	return key, strings.TrimFunc(value, func(r rune) bool { return r <= ' ' && r != '\n' && r != '\r' }), err
}

func unescape(s string) (string, error) {
	in := utf16.Encode([]rune(s)) // \u escapes count in UTF-16
	out := in[:0]
	for i := 0; i < len(in); i++ {
		unit := in[i]
		if unit == '\\' && i+1 < len(in) {
			i++
			unit = in[i]
			if control := strings.IndexRune("tnrf", rune(unit)); control >= 0 {
				unit = uint16("\t\n\r\f"[control])
			} else if unit == 'u' {
				digits := string(utf16.Decode(in[i+1 : min(i+5, len(in))]))
				n, err := strconv.ParseUint(digits, 16, 16)
				if err != nil || len(digits) != 4 {
					return "", errors.New(`\u needs four hexadecimal digits; write a backslash as \\`)
				}
				unit, i = uint16(n), i+4
			}
		}
		out = append(out, unit)
	}
	return string(utf16.Decode(out)), nil
}
