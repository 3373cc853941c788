package status

import (
	"encoding/json"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
)

func TestAJobThatHasNeverRunIsShownAndSoIsWhatWaitsForIt(t *testing.T) {
	reads := []job.Config{{Tables: []string{"crm.*"}, Exclude: []string{"crm.tmp"}}}
	l := look{Observer: &Observer{Jobs: map[string]Job{"index": {Reads: reads}, control.Rows: {Service: control.Rows, Reads: reads}}}}
	index := control.Task{Job: "index", Table: "crm.a"}
	tables := []catalog.Table{{Name: "crm.a"}, {Name: "crm.sql", MySQL: new(catalog.MySQL)}, {Name: "crm.tmp"}, {Name: "other"}}
	notBegun := l.notBegun([]control.Task{index}, tables)
	var names []control.Task
	for _, task := range notBegun {
		names = append(names, task.Task)
		assert.True(t, task.Unmeasured, "a lag of zero would say that it has caught up")
	}
	assert.ElementsMatch(t, []control.Task{{Job: "index", Table: "crm.sql"}, {Job: control.Rows, Table: "crm.a"}}, names)

	readings := []reading{{Task: Task{Task: index, Images: true, State: control.Waiting}}}
	judgeAll(readings, notBegun, nil)
	assert.Equal(t, Freshness{Pace: Unknown, Cause: "job rows has not begun this table; start it with `tailrace run rows`"}, readings[0].Freshness)
}

func TestWhatKafkaDidNotSayIsNoZero(t *testing.T) {
	view := Overview{Tables: []Table{{Name: "a"}, {Name: "b", Unmeasured: true}}, Tasks: []Task{{Unmeasured: true}}}
	assert.Equal(t, 1, testutil.CollectAndCount(view, "tailrace_table_records_total"))
	assert.Zero(t, testutil.CollectAndCount(view, "tailrace_task_lag_records"))
}

func TestErrorsAreWithheldFromACopyAlone(t *testing.T) {
	view := Overview{Sources: []Source{{Error: "row secret"}}, Tasks: []Task{{Error: "row secret", Snapshot: &Snapshot{Error: "row secret"}}, {}}}
	shown := view.withoutErrors()
	text, err := json.Marshal(shown)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "secret")
	assert.Empty(t, shown.Tasks[1].Error)
	assert.Equal(t, []string{"row secret", "row secret", "row secret"}, []string{view.Sources[0].Error, view.Tasks[0].Error, view.Tasks[0].Snapshot.Error})
}
