package flat

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/replayer/claims"
)

// A Job is one that writes flat rows.
type Job struct {
	job.Job
	Store     string
	Copies    Config
	Claims    *claims.Set
	Published job.Finder
	// Rows counts by table and outcome, and Altered by table and reason.
	Rows, Altered *prometheus.CounterVec
	// Restoring is set if it is given a backup's rows, and may have neither Kafka nor the source.
	Restoring bool
}

// Destination implements job.Writer. A copy whose columns or filter have changed is another copy.
func (j *Job) Destination(table string, more ...string) string {
	source, _ := j.Tables.Table(table) // The job has found it.
	name, _ := j.Copies.NameOf(table)
	destination := j.Store + "/" + name.String()
	if shape := j.Copies.shape(source); shape != "" {
		more = append(more, "columns and filter "+shape)
	}
	return strings.Join(append([]string{destination}, more...), ", ")
}
