package app

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace/tailrace/internal/catalog"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// longestValue is how many bytes of a value a line of text shows. JSON shows all.
const longestValue = 200

// print writes a record as one line. Write errors show when out is flushed.
func (a *App) print(out *bufio.Writer, r *pb.Record, table catalog.Table) error {
	if a.JSON {
		line, err := record.JSON(r, table.Type)
		if err == nil {
			_, err = out.Write(append(line, '\n'))
		}
		return err
	}
	words := []string{record.TimeText(r)}
	switch r.Form {
	case pb.Form_FORM_NOTICE:
		name, files := record.DescribeNotice(r.Notice)
		words = append(append(words, "notice:", name), files...)
	case pb.Form_FORM_IMAGE:
		words = append(words, record.Escape(r.Row), record.OpName(r.Op))
	default:
		words = append(words, record.Escape(r.Row))
	}
	for _, c := range r.Cells {
		words = append(words, cellText(c, r, table))
	}
	_, err := out.WriteString(strings.Join(words, "  ") + "\n")
	return err
}

// cellText shows a timestamp only where it says something: on a tombstone, or when the client chose it.
func cellText(c *pb.Cell, r *pb.Record, table catalog.Table) string {
	if c.Kind != pb.CellKind_CELL_KIND_PUT {
		return fmt.Sprintf("%s(%s@%d)", record.KindName(c.Kind), record.Column(c), c.Timestamp)
	}
	text := record.Column(c)
	const serverClockSlack = 5000
	if age := r.CommitTimeMicros/1000 - c.Timestamp; r.Form == pb.Form_FORM_DELTA && (age > serverClockSlack || age < -serverClockSlack) {
		text += "@" + strconv.FormatInt(c.Timestamp, 10)
	}
	value, err := record.ValueOf(c, table.Type)
	shown := value.Bytes()[:min(len(value.Bytes()), longestValue)]
	switch {
	case value.IsNull():
		text += "=NULL"
	case value.Type() == pb.ValueType_VALUE_TYPE_STRING:
		// Quoting keeps a value's newlines and terminal codes as text.
		text += "=" + strconv.Quote(strings.ToValidUTF8(string(shown), ""))
	case value.Type() == pb.ValueType_VALUE_TYPE_BYTES:
		text += `="` + strings.ReplaceAll(record.Escape(shown), `"`, `\x22`) + `"`
	default:
		text += "=" + value.String()
	}
	if len(shown) < len(value.Bytes()) {
		text += fmt.Sprintf("...(%d bytes)", len(value.Bytes()))
	}
	if err != nil {
		text += "(" + err.Error() + ")"
	}
	return text
}
