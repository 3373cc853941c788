package app

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/layout"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// How many bytes a line of text shows. JSON shows all.
const (
	longestValue   = 200
	longestDecoded = 1000 // of the text, which has the fields' names too
)

// print writes a record as one line. Write errors show when out is flushed.
func (a *App) print(out *bufio.Writer, r *pb.Record, table catalog.Table) error {
	if a.JSON {
		line, err := record.DecodedJSON(r, table.Types)
		if err == nil {
			_, err = out.Write(append(line, '\n'))
		}
		return err
	}
	words := []string{record.TimeText(r)}
	switch r.Form {
	case pb.Form_FORM_NOTICE:
		name, details := record.DescribeNotice(r.Notice)
		if words = append(words, "notice:", name); r.Mysql.GetShard() != "" {
			words = append(words, "shard="+strconv.Quote(r.Mysql.Shard))
		}
		words = append(words, details...)
	case pb.Form_FORM_IMAGE:
		words = append(append(append(words, keyText(r, table)...), record.OpName(r.Op)), imageText(r, table)...)
		if r.BeforeUnknown && r.SnapshotId == "" {
			words = append(words, "(previous values unknown)")
		}
	default:
		words = append(words, keyText(r, table)...)
		for _, c := range r.Cells {
			words = append(words, cellText(c, r, table))
		}
	}
	_, err := out.WriteString(strings.Join(words, "  ") + "\n")
	return err
}

// keyText leaves the key as --row takes it.
func keyText(r *pb.Record, table catalog.Table) []string {
	if format := table.Types.Key(); format != nil {
		return []string{record.RowText(r), decodedText(format, r.Row, func() string { return "" })}
	}
	return []string{record.RowText(r)}
}

// imageText shows a row's values, a deleted one's too, and what an update changed as OLD->NEW.
func imageText(r *pb.Record, table catalog.Table) (words []string) {
	cells, before := r.Cells, map[string]*pb.Cell{}
	if r.Op == pb.Op_OP_DELETE {
		cells = r.Before
	}
	for _, c := range r.Before {
		before[record.Column(c)] = c
	}
	for _, c := range cells {
		text, removed := columnText(c, table)+"=", c.Kind != pb.CellKind_CELL_KIND_PUT
		switch old := before[record.Column(c)]; {
		case r.BeforeUnknown && r.Op != pb.Op_OP_DELETE:
		case old == nil && r.Op == pb.Op_OP_UPDATE && r.Mysql == nil:
			text += "(none)->"
		case old != nil && (removed || old.Null != c.Null || !bytes.Equal(old.Value, c.Value)):
			text += putText(old, table) + "->"
		}
		if removed {
			words = append(words, text+"(removed)")
		} else {
			words = append(words, text+putText(c, table))
		}
	}
	return words
}

// cellText shows a timestamp only where it says something: on a tombstone, or when the client chose it.
func cellText(c *pb.Cell, r *pb.Record, table catalog.Table) string {
	text := columnText(c, table)
	if c.Kind != pb.CellKind_CELL_KIND_PUT {
		return fmt.Sprintf("%s(%s@%d)", record.KindName(c.Kind), text, c.Timestamp)
	}
	const serverClockSlack = 5000
	if age := r.CommitTimeMicros/1000 - c.Timestamp; age > serverClockSlack || age < -serverClockSlack {
		text += "@" + strconv.FormatInt(c.Timestamp, 10)
	}
	return text + "=" + putText(c, table)
}

func columnText(c *pb.Cell, table catalog.Table) string {
	if format := table.Types.Qualifier(c); format != nil {
		return record.Escape(c.Family) + ":" + decodedText(format, c.Qualifier, func() string { return record.Escape(c.Qualifier) })
	}
	return record.Column(c)
}

func putText(c *pb.Cell, table catalog.Table) string {
	if format := table.Types.Column(c.Family, c.Qualifier).Format; format != nil {
		return decodedText(format, c.Value, func() string { return shortened(c.Value, quoteBytes) })
	}
	return valueText(c, table.Types.Type)
}

// decodedText shows what does not fit in its raw form, with the reason.
func decodedText(format *layout.Format, data []byte, raw func() string) string {
	v, _, err := format.Decode(data)
	if err != nil {
		return raw() + "(" + printable(err.Error()) + ")"
	}
	text := v.String()
	if len(text) > longestDecoded {
		return fmt.Sprintf("%s...(%d bytes)", strings.ToValidUTF8(text[:longestDecoded], ""), len(data))
	}
	return text
}

func valueText(c *pb.Cell, declared record.Types) string {
	value, err := record.ValueOf(c, declared)
	var text string
	data, isText := value.Text()
	charset, encoded, isEncoded := value.EncodedText()
	switch index, _ := value.Members(); {
	case value.IsNull(), value.Type() == pb.ValueType_VALUE_TYPE_DECIMAL:
		text = value.String()
	case value.Type() == pb.ValueType_VALUE_TYPE_ENUM && index == 0:
		text = "0"
	case isText:
		// Quoting keeps a value's newlines and terminal codes as text.
		text = shortened(data, func(shown []byte) string { return strconv.Quote(strings.ToValidUTF8(string(shown), "")) })
	case isEncoded:
		text = record.Escape([]byte(charset)) + shortened(encoded, quoteBytes)
	case slices.Contains([]pb.ValueType{pb.ValueType_VALUE_TYPE_BYTES, pb.ValueType_VALUE_TYPE_GEOMETRY, pb.ValueType_VALUE_TYPE_VECTOR}, value.Type()):
		text = shortened(value.Bytes(), quoteBytes)
	default:
		text = value.String()
	}
	if err != nil {
		text += "(" + err.Error() + ")"
	}
	return text
}

func shortened(data []byte, quote func([]byte) string) string {
	if len(data) > longestValue {
		return fmt.Sprintf("%s...(%d bytes)", quote(data[:longestValue]), len(data))
	}
	return quote(data)
}

func quoteBytes(data []byte) string {
	return `"` + strings.ReplaceAll(record.Escape(data), `"`, `\x22`) + `"`
}

// jsonLines leaves <, > and & readable.
func jsonLines(out io.Writer) *json.Encoder {
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	return lines
}

// result prints a view as JSON, or else its text.
func (a *App) result(view any, text string) error {
	if a.JSON {
		return jsonLines(a.Out).Encode(view)
	}
	_, err := fmt.Fprintln(a.Out, printable(text))
	return err
}
