package control

import (
	"time"
)

// formatVersion is of the control topic's records. testdata holds one of each kind.
const formatVersion = 1

// A Task is one table of one job.
type Task struct {
	Job   string `json:"job"`
	Table string `json:"table"`
}

// A key is a record's JSON key. Each command has a kind of its own, so that two never overwrite each other.
type key struct {
	Kind   string `json:"kind"`
	Job    string `json:"job"`
	Table  string `json:"table,omitempty"`
	Worker string `json:"worker,omitempty"`
	Store  string `json:"store,omitempty"`
}

const (
	kindPlan   = "plan"
	kindPause  = "pause"
	kindRetry  = "retry"
	kindWorker = "worker"

	kindSnapshot = "snapshot"
	kindScan     = "scan"
	kindReload   = "reload"
	kindGap      = "gap"

	kindSource = "source"
	kindAside  = "aside"
)

// A value is a record's JSON value. The field that its key's kind names is set. A tombstone undoes it.
type value struct {
	Format int        `json:"format"`
	Plan   *Plan      `json:"plan,omitempty"`
	Pause  bool       `json:"pause,omitempty"`
	Retry  *Retry     `json:"retry,omitempty"`
	Worker *Heartbeat `json:"worker,omitempty"`

	Snapshot *Request  `json:"snapshot,omitempty"`
	Scan     *Scan     `json:"scan,omitempty"`
	Reload   bool      `json:"reload,omitempty"`
	Gap      time.Time `json:"gap,omitzero"`

	Source *Source `json:"source,omitempty"`
	Aside  *Aside  `json:"aside,omitempty"`
}

// A Retry asks for a task's dead letters to be handled again.
type Retry struct {
	Until int64 `json:"until"` // the end of the dead-letter topic when it was asked
}

// A Heartbeat is what one worker of a job last said of itself.
type Heartbeat struct {
	Time   time.Time           `json:"time"`
	Tables map[string]Progress `json:"tables"`
}

// Progress is one worker's part in one task.
type Progress struct {
	State State   `json:"state"`
	Error string  `json:"error,omitempty"`
	Rate  float64 `json:"rate"` // changes a second
	// Delay is the most seconds from commit to effect, among those changes.
	Delay float64 `json:"delay,omitempty"`
	// Holds is for how many seconds the worker may put off committing its offsets.
	Holds float64 `json:"holds,omitempty"`
}

// A State is what a task is doing.
type State string

// A task with several workers is in the state, of theirs, that comes first here.
const (
	Failing   State = "failing"
	Restoring State = "restoring" // its state, from the changelog
	Running   State = "running"
	Starting  State = "starting"
	Waiting   State = "waiting" // for its topic to exist
	Paused    State = "paused"
	Stopped   State = "stopped" // it has no worker
)

// States returns those of a task, in that order.
func States() []State {
	return []State{Failing, Restoring, Running, Starting, Waiting, Paused, Stopped}
}

// A snapshot is Waiting for a bridge, Running, Failing, or one of these.
const (
	Ended     State = "ended"
	Cancelled State = "cancelled"
)

// Brief cuts an error's text to what a record of the control topic has room for.
func Brief(cause string) string { return cause[:min(len(cause), 1000)] }
