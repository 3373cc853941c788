package control

import (
	"strconv"

	"github.com/tailrace/tailrace/proto/record"
)

// How the names of jobs' own topics start. A job's name follows.
const (
	ChangelogTopics = "tailrace.state."
	RegroupTopics   = "tailrace.regroup."
	LetterTopics    = "tailrace.dead."
)

// Groups returns how the names of a job's consumer groups and transactions start.
func Groups(job string) string { return "tailrace." + job + "." }

// Group returns the consumer group of one generation of the task.
func (t Task) Group(generation int64) string {
	return Groups(t.Job) + t.Table + "." + strconv.FormatInt(generation, 10)
}

// Changelog returns the topic that holds a processor's state for one generation of the task.
func (t Task) Changelog(generation int64) string {
	return t.Changelogs() + strconv.FormatInt(generation, 10)
}

// Changelogs is Changelog without the generation.
func (t Task) Changelogs() string {
	if t.Table == Regrouped {
		return ChangelogTopics + t.Job + "."
	}
	return ChangelogTopics + t.Job + "." + record.Topic("", t.Table, "") + "."
}

func (t Task) letterTopic() string { return LetterTopics + t.Job + "." + record.Topic("", t.Table, "") }
