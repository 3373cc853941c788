// Package status says how a whole deployment is doing, from Kafka and the sources, so that any one process can tell.
package status

import (
	"time"

	"github.com/tailrace/tailrace/internal/control"
)

// An Overview is the deployment at one moment. No list in it is nil.
type Overview struct {
	Time    time.Time `json:"time"`
	Sources []Source  `json:"sources"`
	Tables  []Table   `json:"tables"`
	Tasks   []Task    `json:"tasks"`
}

// A Pace says how a part keeps up.
type Pace string

// The paces, from the best to the worst.
const (
	Idle    Pace = "idle"    // nothing arrives, and nothing waits
	Current Pace = "current" // changes pass within Late
	Unknown Pace = "unknown" // whoever could tell does not answer
	Behind  Pace = "behind"  // they take longer, but pass
	Stuck   Pace = "stuck"   // they have waited for longer, and none passes
)

// Late is the delay from which a part is Behind or Stuck.
const Late = 30 * time.Second

// Freshness is how old a part's work is.
type Freshness struct {
	Pace Pace `json:"pace"`
	// Delay counts from the source's commit, and so includes that of the parts before this one.
	Delay float64 `json:"delay_seconds"`
	// Cause says in a sentence which part makes it late. It is empty if it is not.
	Cause string `json:"cause,omitempty"`
}

// A Source is a MySQL store, or one of Tailrace's peers in an HBase store. An HBase that does not answer is one, with no Peer.
type Source struct {
	Store string        `json:"store"`
	Kind  string        `json:"kind"` // hbase or mysql
	Peer  string        `json:"peer,omitempty"`
	State control.State `json:"state"` // a disabled peer is paused
	Freshness
	Error string `json:"error,omitempty"`

	// WALs is how many of them HBase keeps for the peer, beyond those being written.
	WALs int64 `json:"queued_wals,omitempty"`

	Leader   string          `json:"leader,omitempty"` // the bridge that follows MySQL
	Server   string          `json:"server,omitempty"` // HBase: the RegionServer that is furthest behind
	Gap      string          `json:"gap,omitempty"`
	SetAside []control.Aside `json:"set_aside,omitempty"`
}

// A Table is one that the config names, or that has a topic.
type Table struct {
	Name   string   `json:"name"`
	Stores []string `json:"stores,omitempty"`
	Peers  []string `json:"peers,omitempty"` // those that ship it
	Topic  string   `json:"topic"`
	// Flow is set if the job of its name publishes it.
	Flow bool `json:"flow,omitempty"`
	// Records is how many the topic has ever had.
	Records int64   `json:"records"`
	Rate    float64 `json:"rate"` // records a second
	// Retention is the topic's, or zero if it keeps everything or does not exist.
	Retention float64 `json:"retention_seconds,omitempty"`
	// Unmeasured is set if Kafka did not give Records and Rate.
	Unmeasured bool `json:"unmeasured,omitempty"`
	Freshness
}

// A Task is one table of one job.
type Task struct {
	control.Task
	// Service is the job's section. It is empty for a job that the config lacks, such as a program on the library.
	Service string `json:"service,omitempty"`
	// Images is set if it reads what the job `rows` makes of the table.
	Images bool `json:"images,omitempty"`
	// Log is set if its Table is a topic of log lines.
	Log bool `json:"log,omitempty"`
	// Target is where it writes: a store's name, "redis", a topic, or a flow's table.
	Target  string        `json:"target,omitempty"`
	State   control.State `json:"state"`
	Workers int           `json:"workers"`
	Rate    float64       `json:"rate"` // changes a second
	Lag     int64         `json:"lag"`  // Kafka records not yet applied
	// Unmeasured is set if Kafka did not give Lag, or the job has not begun the table.
	Unmeasured bool `json:"unmeasured,omitempty"`
	Freshness
	Error       string    `json:"error,omitempty"`
	Note        string    `json:"note,omitempty"`
	DeadLetters bool      `json:"dead_letters,omitempty"` // are waiting
	Snapshot    *Snapshot `json:"snapshot,omitempty"`     // while one is under way
}

// A Snapshot is how far one has come.
type Snapshot struct {
	Table   string        `json:"table"`
	ID      string        `json:"id"`
	State   control.State `json:"state"`
	Rows    int64         `json:"rows"`
	Percent int           `json:"percent"`
	Error   string        `json:"error,omitempty"`
}
