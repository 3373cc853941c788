package layout

import (
	"encoding/json"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tailrace/tailrace/internal/testbed/fuzz"
)

func TestJSON(t *testing.T) {
	format := valueFormat(t, "json")
	for data, want := range map[string]string{
		` {"b": [1, -2.50, null, true], "a": "x", "a": "<\u00e9>", "c": {}} `: `{"a":"<é>","b":[1,-2.5,null,true],"c":{}}`,
		"[9007199254740993, 18446744073709551615, 1e30]":                      "[9007199254740993,18446744073709551615,1e+30]",
		"7": "7", "": "not JSON: it ends too soon", `{"a":`: "not JSON: it ends too soon", "{} {}": "not JSON: 2 bytes are left over",
		"\"\xff\"": "not JSON: it is not UTF-8", "1e999": "not JSON: a number is too large for a float64",
	} {
		assert.Equal(t, want, shown(format, data))
	}
}

func TestTextForATerminalStaysText(t *testing.T) {
	v, _, err := valueFormat(t, "json").Decode([]byte(`{"a": ["\u001b[2J\u009b", 1], "b\n": {}}`))
	require.NoError(t, err)
	assert.Equal(t, `{a: ["\x1b[2J\u009b", 1], "b\n": {}}`, v.String())
}

func TestHostileValuesCostLittle(t *testing.T) {
	binary, compact, message, object := talk(t, typeThriftBinary, "Message"), talk(t, typeThriftCompact, "Message"), profile(t), valueFormat(t, "json")
	var referrers []byte
	for range MaxDepth {
		referrers = protowire.AppendBytes([]byte{0x5a}, referrers)
	}
	const many, deep, large, length = 4 << 20, "nested more than 64 deep", "more than 250000 items", "past its end|ends too soon"
	for name, c := range map[string]struct {
		format     *Format
		data, want string
	}{
		"long text":         {binary, "\x0b\x00\x01\x05\x00\x00\x00abc", length},
		"negative text":     {binary, "\x0b\x00\x01\xff\xff\xff\xff", length},
		"long list":         {binary, "\x0f\x00\x06\x0c\x7f\xff\xff\xff", length},
		"long unknown list": {binary, "\x0f\x00\x63\x02\x05\x00\x00\x00", length},
		"long map":          {compact, "\x4b\xff\xff\xff\x07\x88", length},
		"deep":              {compact, strings.Repeat("\x69\x1c", many), deep},
		"deep and unknown":  {compact, strings.Repeat("\xfc", many), deep},
		"empty structs":     {compact, "\x69\xfc\xc0\x9a\x0c" + strings.Repeat("\x00", many), large},
		"lists of lists":    {compact, strings.Repeat("\x69\xfc\xc0\x9a\x0c", 30) + strings.Repeat("\x00", many), large},
		"deep messages":     {message, string(referrers), deep},
		"deep groups":       {message, strings.Repeat("\xa3\x06", many), "malformed"},
		"empty messages":    {message, strings.Repeat("\x62\x00", many), large},
		"packed":            {message, string(protowire.AppendBytes([]byte{0x22}, make([]byte, many))), large},
		"long bytes":        {message, "\x4a\xff\xff\xff\xff\x07", length},
		"deep JSON":         {object, strings.Repeat("[", many), deep},
		"long JSON":         {object, "[" + strings.Repeat("0,", many), large},
	} {
		data := []byte(c.data)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, items, err := c.format.Decode(data)
		runtime.ReadMemStats(&after)
		if assert.Error(t, err, name) {
			assert.Regexp(t, c.want, err.Error(), name)
		}
		assert.LessOrEqual(t, items, MaxItems, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(128<<20), name)
	}
	assert.NotContains(t, shown(object, strings.Repeat("[", MaxDepth)+strings.Repeat("]", MaxDepth)), "not JSON")
}

func TestTheManualStatesTheLimits(t *testing.T) {
	page := testdata(t, "../../../docs/layouts.md")
	for _, limit := range []string{strconv.Itoa(MaxDepth) + " deep", humanize.Comma(MaxItems) + " items", humanize.IBytes(maxSchemaFile)} {
		assert.Contains(t, page, limit)
	}
}

// FuzzDecode gives the same bytes to each format, and holds JSON's to the standard library's verdict.
func FuzzDecode(f *testing.F) {
	object := valueFormat(f, "json")
	formats := []*Format{object, profile(f), keyFormat(f, inboxKey), keyFormat(f, reversalsKey)}
	for _, protocol := range []string{typeThriftBinary, typeThriftCompact} {
		formats = append(formats, talk(f, protocol, "Operation"), talk(f, protocol, "Everything"))
		for _, name := range []string{"send", "newer", "everything"} {
			f.Add(testdata(f, "written/"+name+"."+protocol))
		}
	}
	for _, name := range []string{"profile.protobuf", "inbox.key", "reversals.key"} {
		f.Add(testdata(f, "written/"+name))
	}
	for _, text := range []string{`{"a": [1, 2.5e3, null], "b": {"c": "\u00e9"}}`, `{"a"}`, `{"a":}`, `[1,]`, `{"a":1,}`, `[1}`, `{1:2}`, `]`, `[1 2]`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, data string) {
		defer fuzz.Capped(t, len(data))()
		for _, format := range formats {
			input := []byte(data)
			v, _, err := format.Decode(input)
			require.Equal(t, data, string(input))
			if err == nil {
				require.True(t, json.Valid(v.JSON()), "%s", v.JSON())
				require.False(t, strings.ContainsFunc(v.String(), func(r rune) bool { return !strconv.IsPrint(r) }), "%q", v.String())
				require.True(t, format != object || json.Valid(input))
			} else if format == object && json.Valid(input) {
				require.Regexp(t, "UTF-8|too large|deep", err.Error())
			}
		}
	})
}
