package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/tailrace/tailrace/internal/testbed"
)

// A chat makes up traffic: mostly new messages, and now and then a like, an edit or a deletion.
type chat struct {
	sent   int
	latest []byte // the row of the newest message, unless it was deleted
}

func (c *chat) next() testbed.Write {
	cell := func(qualifier string, value []byte) testbed.Cell {
		return testbed.Cell{Family: "d", Qualifier: []byte(qualifier), Value: value}
	}
	text := cell("text", []byte(pick("good morning", "lunch at noon?", "on my way", "the build is green", "see you tomorrow", "ありがとう", "👍")))
	switch roll := rand.IntN(10); {
	case c.latest == nil || roll < 6:
		c.sent++
		c.latest = fmt.Appendf(nil, "%s/%05d", pick("general", "random", "support", "travel"), c.sent)
		from := cell("from", fmt.Appendf(nil, "user%d", 1+rand.IntN(9)))
		return testbed.Write{Op: "put", Row: c.latest, Cells: []testbed.Cell{from, text}}
	case roll < 8:
		return testbed.Write{Op: "increment", Row: c.latest, Cells: []testbed.Cell{cell("likes", binary.BigEndian.AppendUint64(nil, 1))}}
	case roll < 9:
		return testbed.Write{Op: "put", Row: c.latest, Cells: []testbed.Cell{text}}
	default:
		row := c.latest
		c.latest = nil
		return testbed.Write{Op: "delete_row", Row: row}
	}
}

func pick(choices ...string) string { return choices[rand.IntN(len(choices))] }
