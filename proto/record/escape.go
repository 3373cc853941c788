package record

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// Escape shows bytes as HBase's shell does: printable ASCII as it is, and a
// backslash or any other byte as \xNN.
func Escape(data []byte) string {
	const digits = "0123456789ABCDEF"
	var b strings.Builder
	b.Grow(len(data))
	for _, c := range data {
		if c >= ' ' && c <= '~' && c != '\\' {
			b.WriteByte(c)
		} else {
			b.Write([]byte{'\\', 'x', digits[c>>4], digits[c&15]})
		}
	}
	return b.String()
}

// Unescape undoes [Escape]. Text outside ASCII stands for its UTF-8 bytes.
func Unescape(text string) ([]byte, error) {
	data := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			data = append(data, text[i])
			continue
		}
		digits, ok := strings.CutPrefix(text[i:min(i+4, len(text))], `\x`)
		c, err := hex.DecodeString(digits)
		if !ok || err != nil || len(c) != 1 {
			return nil, fmt.Errorf(`the backslash at position %d does not start \xNN; write a backslash itself as \x5C`, i+1)
		}
		data = append(data, c[0])
		i += 3
	}
	return data, nil
}
