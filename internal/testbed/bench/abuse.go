package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tailrace/tailrace/abuse/client"
	"github.com/tailrace/tailrace/internal/testbed"
)

const abuseConfig = `kafka: {brokers: [%s]}
http: {listen: ${HTTP}, profiling: true}
redis: %s
abuse:
  listen: %s
  counters: {%[4]s: {tables: [%[5]s], subject: "row['d:from']"}}
  rules:
    flood: {counter: %[4]s, window: 1m, over: %[6]d, for: 1h}
    hoard: {counter: %[4]s, window: 2w, over: 1000000, for: 1d}
`

const floodLimit = 600

func (b *bench) abuse(ctx context.Context) (err error) {
	s := &statsBench{bench: b}
	if s.redis, err = b.bed.StartRedis(ctx, testbed.RedisOptions{}); err != nil {
		return err
	}
	defer s.redis.Kill()
	if err := s.flood(ctx); err != nil {
		return err
	}
	few, err := s.subjects(ctx, b.abuseSubjects, 5, min(b.rounds, 3))
	if err != nil {
		return err
	}
	b.judge(few.rate >= 200 && few.peak <= 512, fmt.Sprintf("abuse: %s; the goal is 200k in 512 MiB", few))
	many, err := s.subjects(ctx, 10*b.abuseSubjects, 2, 1)
	b.judge(many.peak <= 512 && many.peak <= 1.1*few.peak, fmt.Sprintf("abuse: %s; the goal is no more memory, within a tenth", many))
	return err
}

// An abuser is a process with one new counter and two rules.
type abuser struct {
	worker
	gateway string
}

func (s *statsBench) startAbuse(ctx context.Context, table string) (a abuser, err error) {
	s.jobs++
	a.counter, a.gateway = fmt.Sprint("written", s.jobs), s.bed.FreeAddress()
	if a.Tailrace, err = s.bed.NewTailrace(fmt.Sprintf(abuseConfig, s.kafka.Bootstrap(), s.redis.URL(), a.gateway, a.counter, table, floodLimit)); err != nil {
		return a, err
	}
	return a, a.Start(ctx, "abuse")
}

type abuseResult struct {
	subjects                 int
	rate, library, cpu, peak float64
}

func (r abuseResult) String() string {
	return fmt.Sprintf("over %d subjects it counts %.0fk changes a second (the library alone reads %.0fk), with %.2f of CPU, in %.0f MiB", r.subjects, r.rate, r.library, r.cpu, r.peak)
}

// subjects has a backlog counted in which they all take turns, so that no cache helps.
func (s *statsBench) subjects(ctx context.Context, subjects, each, rounds int) (abuseResult, error) {
	const atOnce, stride = 5000, 7_654_337 // a prime
	w, result := workload{name: fmt.Sprint("abuse_", subjects), rows: subjects * each}, abuseResult{subjects: subjects}
	progress(fmt.Sprintf("abuse: publishing %d changes by %d subjects", w.rows, subjects))
	err := s.withMessages(ctx, w.name, func(m *messages) error {
		m.sender = func(to []byte, n int) []byte { return fmt.Appendf(to, "u%09d", n*stride%subjects) }
		began := time.Now().Add(-time.Duration(w.rows) * time.Second / 200_000)
		for sent := 0; sent < w.rows; sent += atOnce {
			m.publish(ctx, began.Add(time.Duration(sent)*time.Second/200_000), min(atOnce, w.rows-sent))
		}
		err := m.flush(ctx)
		var rates, libraries, cpus []float64
		for round := 0; round < rounds && err == nil; round++ {
			library, libraryErr := s.count(ctx, w, m.topic, fmt.Sprint(w.name, "-baseline-", round), true)
			one, drainErr := s.drainAbuse(ctx, w, false)
			rates, libraries, cpus = append(rates, one.rate), append(libraries, library/1000), append(cpus, one.cpu)
			progress(fmt.Sprintf("abuse: %.0fk a second, %.2f of CPU, %.0f MiB", one.rate, one.cpu, one.peak))
			result.peak, err = max(result.peak, one.peak), cmp.Or(libraryErr, drainErr)
		}
		if err != nil {
			return err
		}
		result.rate, result.library, result.cpu = quantile(rates, 0.5), quantile(libraries, 0.5), quantile(cpus, 0.5)
		if s.profiles != "" && rounds > 1 {
			_, err = s.drainAbuse(ctx, w, true)
		}
		return err
	})
	return result, err
}

// drainAbuse times a worker from its first commit until both stages have committed everything.
func (s *statsBench) drainAbuse(ctx context.Context, w workload, profiled bool) (r abuseResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	a, err := s.startAbuse(ctx, w.name)
	if err != nil {
		return r, err
	}
	defer a.Kill()
	regrouped := "tailrace.regroup." + a.counter
	var start time.Time
	for first := int64(0); ; time.Sleep(100 * time.Millisecond) {
		read, merged := s.committed(ctx, a.counter, w.name), s.committed(ctx, a.counter, "(regrouped)")
		if first == 0 {
			first, start = read, time.Now()
		} else if profiled {
			return r, s.saveProfile(ctx, a.Tailrace, "abuse", 15)
		}
		if err := cmp.Or(ctx.Err(), a.Exited()); err != nil {
			return r, err
		}
		if read < int64(w.rows) {
			continue
		}
		ends, err := s.admin.ListEndOffsets(ctx, regrouped)
		if ends.Each(func(end kadm.ListedOffset) { merged -= end.Offset }); err == nil && merged == 0 {
			r.rate = float64(read-first) / time.Since(start).Seconds() / 1000
			break
		}
	}
	used, err := cpuSeconds(a.Process)
	if err != nil {
		return r, err
	}
	r.cpu = used[0] / float64(w.rows) * 1e6
	r.peak, err = peakMiB(a.Process)
	return r, cmp.Or(err, s.save(ctx, a.Tailrace, w.name+"-heap", "heap"))
}

// committed adds up a task's offsets. An error is its not having begun.
func (s *statsBench) committed(ctx context.Context, job, table string) (total int64) {
	offsets, _ := s.admin.FetchOffsets(ctx, "tailrace."+job+"."+table+".0")
	offsets.Each(func(o kadm.OffsetResponse) { total += max(0, o.At) })
	return total
}

// flood times each of some users from before the put that takes them over the limit until a server turns them away.
func (s *statsBench) flood(ctx context.Context) error {
	const table, users = "flood", 20
	progress("abuse: flooding")
	peer := testbed.Peer{
		ID: table, Endpoint: testbed.TailraceEndpoint, Tables: map[string][]string{table: {}}, Config: map[string]string{"bridge.addresses": s.tailrace.Address},
	}
	if err := cmp.Or(s.hbase.CreateTable(ctx, splitTable(table)), s.hbase.RollLogs(ctx), s.hbase.AddPeer(ctx, peer)); err != nil {
		return err
	}
	a, err := s.startAbuse(ctx, table)
	if err != nil {
		return err
	}
	defer a.Kill()
	penalties, err := client.New(client.Config{Addresses: []string{a.gateway}, WhenStale: client.FailOpen})
	if err != nil {
		return err
	}
	defer penalties.Close()
	server := penalties.Middleware(func(r *http.Request) string { return r.URL.Path[1:] })(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	var millis []float64
	for user := range 1 + users {
		name, writes := fmt.Sprint("user", user), make([]testbed.Write, floodLimit+1)
		for i := range writes {
			writes[i] = testbed.Write{Op: "put", Row: fmt.Appendf(nil, "%c%s", i, name), Cells: []testbed.Cell{{Family: "d", Qualifier: []byte("from"), Value: []byte(name)}}}
		}
		err := s.hbase.Write(ctx, table, writes[1:]...)
		start := time.Now()
		if err := cmp.Or(err, s.hbase.Write(ctx, table, writes[0])); err != nil {
			return err
		}
		for status := http.StatusOK; status == http.StatusOK; time.Sleep(5 * time.Millisecond) {
			if time.Since(start) > time.Minute {
				return fmt.Errorf("%s was never blocked", name)
			}
			answer := httptest.NewRecorder()
			server.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "/"+name, nil))
			status = answer.Code
		}
		millis = append(millis, time.Since(start).Seconds()*1000)
	}
	millis = millis[1:] // The first waited for the job to start.
	s.judge(quantile(millis, 1) < 2000, fmt.Sprintf("abuse: a flood is blocked after a median of %.0f ms, and at most %.0f; the goal is 2000", quantile(millis, 0.5), quantile(millis, 1)))
	return cmp.Or(s.hbase.RemovePeer(ctx, peer.ID), s.hbase.DropTable(ctx, table))
}
