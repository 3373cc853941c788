package consumers

import (
	"time"

	"github.com/tailrace/tailrace/internal/control"
)

// A Bound is where reading begins or ends. The zero value sets no limit.
type Bound struct {
	end  bool
	time time.Time
}

// End is the topic's end at the moment the Reader is made, or the job first sees the table.
func End() Bound { return Bound{end: true} }

// At is a commit time, which is included. Commit times are not in order in a topic, so
// reading until one still goes to the topic's end, as it is once that time has passed.
func At(t time.Time) Bound { return Bound{time: t} }

func (b Bound) start() control.Start { return control.Start{Latest: b.end, Time: b.time} }
