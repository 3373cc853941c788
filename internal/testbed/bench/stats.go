package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

const statsConfig = `kafka: {brokers: [%s]}
http: {listen: ${HTTP}, profiling: true}
redis: %s
tables: {%[4]s: {columns: {"d:size": int64}}}
stats: {%[3]s: {tables: [%[4]s], %[5]s}}
`

// A counterKind is a counter's keys in the config.
type counterKind struct{ name, keys string }

func counterKinds() []counterKind {
	return []counterKind{
		{"a count", `where: "'d:room' in row"`},
		{"a sum by 1,000 series", `by: {room: "row['d:room']"}, sum: "row['d:size']"`},
	}
}

// A statsBench counts messages that it publishes itself, since HBase could not write them fast enough beside it.
type statsBench struct {
	*bench
	redis *testbed.Redis
	jobs  int
	peak  float64 // of the last worker, in MiB
}

func (b *bench) stats(ctx context.Context) (err error) {
	s := &statsBench{bench: b}
	if s.redis, err = b.bed.StartRedis(ctx, testbed.RedisOptions{}); err != nil {
		return err
	}
	defer s.redis.Kill()
	if b.wants("stats_backlog") {
		many := counterKind{"a sum by 10,000 series", counterKinds()[1].keys + ", max_series: 10000"}
		err = cmp.Or(s.backlog(ctx, usualRooms, counterKinds()), s.backlog(ctx, 10*usualRooms, []counterKind{many}))
	}
	if plain, split := counterKinds()[0], counterKinds()[1]; err == nil && b.wants("stats_delay") {
		err = cmp.Or(s.delay(ctx, plain, b.statsRate), s.delay(ctx, split, b.statsRate/5), s.delay(ctx, split, b.statsRate))
	}
	return err
}

// withMessages makes a table's topic, for the length of a call.
func (s *statsBench) withMessages(ctx context.Context, table string, use func(*messages) error) error {
	topic := record.Topic(record.DefaultPrefix, table, record.DefaultSuffix)
	if _, err := s.admin.CreateTopic(ctx, partitions, 1, nil, topic); err != nil {
		return err
	}
	m, err := newMessages(s.kafka, table, topic)
	if err != nil {
		return err
	}
	defer m.client.Close()
	err = use(m)
	_, deleteErr := s.admin.DeleteTopic(ctx, topic)
	return cmp.Or(err, deleteErr)
}

// A worker is a process with one new counter.
type worker struct {
	*testbed.Tailrace
	counter string
}

func (s *statsBench) withWorker(ctx context.Context, table string, kind counterKind, use func(context.Context, worker) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	s.jobs++
	w := worker{counter: fmt.Sprint("counter", s.jobs)}
	if w.Tailrace, err = s.bed.NewTailrace(fmt.Sprintf(statsConfig, s.kafka.Bootstrap(), s.redis.URL(), w.counter, table, kind.keys)); err != nil {
		return err
	}
	if err := w.Start(ctx, "stats"); err != nil {
		return err
	}
	defer w.Kill()
	if err := use(ctx, w); err != nil {
		return err
	}
	s.peak, err = peakMiB(w.Process)
	return err
}

// watch queries the counter every 20 ms, until done says so. An error is the counter's not being ready yet.
func (w worker) watch(ctx context.Context, since time.Time, step string, done func(counts []int) bool) error {
	for {
		body, err := w.Get(ctx, fmt.Sprintf("/v1/stats/%s?since=%d&step=%s", w.counter, since.UnixMilli(), step))
		var answer struct{ Points []struct{ Count int } }
		if err == nil {
			err = json.Unmarshal(body, &answer)
		}
		counts := make([]int, len(answer.Points))
		for i, p := range answer.Points {
			counts[i] = p.Count
		}
		if err == nil && done(counts) {
			return nil
		}
		if time.Sleep(20 * time.Millisecond); ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
}

// backlog has one process count a backlog, and the library alone read it.
func (s *statsBench) backlog(ctx context.Context, rooms uint64, kinds []counterKind) error {
	const seconds = 10
	w := workload{name: fmt.Sprint("stats_", rooms), rows: seconds * s.statsRate}
	progress(fmt.Sprintf("stats: publishing %d changes", w.rows))
	return s.withMessages(ctx, w.name, func(m *messages) error {
		m.rooms = rooms
		if err := m.renew(); err != nil {
			return err
		}
		began := time.Now().Add(-time.Minute)
		for tick := range seconds * ticksPerSecond {
			m.publish(ctx, began.Add(time.Duration(tick)*tickInterval), s.statsRate/ticksPerSecond)
		}
		if err := m.flush(ctx); err != nil {
			return err
		}
		var library []float64
		rates, cpus, peaks := map[counterKind][]float64{}, map[counterKind][]float64{}, map[counterKind]float64{}
		for round := range warmUps + s.rounds {
			rate, err := s.count(ctx, w, m.topic, fmt.Sprint(w.name, "-baseline-", round), true)
			library = append(library, rate/1000)
			for _, kind := range kinds {
				err = cmp.Or(err, s.withWorker(ctx, w.name, kind, func(ctx context.Context, counting worker) error {
					rate, cpu, err := counting.drain(ctx, began, w.rows)
					rates[kind], cpus[kind] = append(rates[kind], rate/1000), append(cpus[kind], cpu)
					return err
				}))
				peaks[kind] = max(peaks[kind], s.peak)
			}
			if err != nil {
				return err
			}
		}
		fmt.Printf("\nA backlog of %d changes: the library alone reads %.0fk a second\n", w.rows, quantile(library[warmUps:], 0.5))
		for _, kind := range kinds {
			r := rates[kind][warmUps:]
			s.judge(quantile(r, 0.5) >= 1000, fmt.Sprintf("stats: %s takes %.0fk changes a second (%.0fk to %.0fk), and %.2f of CPU, in %.0f MiB; the goal is 1,000k",
				kind.name, quantile(r, 0.5), quantile(r, 0), quantile(r, 1), quantile(cpus[kind][warmUps:], 0.5), peaks[kind]))
		}
		if s.profiles == "" {
			return nil
		}
		return s.withWorker(ctx, w.name, kinds[len(kinds)-1], func(ctx context.Context, counting worker) error {
			return s.saveProfile(ctx, counting.Tailrace, w.name, seconds)
		})
	})
}

// drain times a counter from its first count that can be queried to its last. The CPU includes starting up.
func (w worker) drain(ctx context.Context, since time.Time, rows int) (rate, cpu float64, err error) {
	var start time.Time
	first, total := 0, 0
	err = w.watch(ctx, since, "1m", func(counts []int) bool {
		total = 0
		for _, count := range counts {
			total += count
		}
		if first == 0 {
			first, start = total, time.Now()
		}
		return total >= rows
	})
	if rate = float64(rows-first) / time.Since(start).Seconds(); err != nil || total != rows {
		return 0, 0, cmp.Or(err, fmt.Errorf("%d changes were counted as %d", rows, total))
	}
	used, err := cpuSeconds(w.Process)
	if err != nil {
		return 0, 0, err
	}
	return rate, used[0] / float64(rows) * 1e6, nil
}

// delay times each bucket of a steady load, from when its last changes were due to be published until a query has them all.
func (s *statsBench) delay(ctx context.Context, kind counterKind, rate int) error {
	const warmUp, buckets, width, ticksPerBucket = 30, 150, 100 * time.Millisecond, ticksPerSecond / 10
	table := fmt.Sprint("stats_steady_", s.jobs)
	progress(fmt.Sprintf("stats: publishing %d changes a second", rate))
	var millis []float64
	err := s.withMessages(ctx, table, func(m *messages) error {
		return s.withWorker(ctx, table, kind, func(ctx context.Context, w worker) error {
			first := time.Now()
			m.publish(ctx, first, 1)
			if err := cmp.Or(m.flush(ctx), w.watch(ctx, first, "1m", func(counts []int) bool { return counts[0] == 1 })); err != nil {
				return err
			}
			start := time.Now().Truncate(width).Add(width)
			time.Sleep(time.Until(start))
			running, ctx := errgroup.WithContext(ctx)
			running.Go(func() error {
				for tick := range (warmUp + buckets) * ticksPerBucket {
					due := start.Add(time.Duration(tick) * tickInterval)
					time.Sleep(time.Until(due))
					m.publish(ctx, due, rate/ticksPerSecond)
				}
				return m.flush(ctx)
			})
			running.Go(func() error {
				return w.watch(ctx, start, "100ms", func(counts []int) bool {
					for i := len(millis); i < len(counts) && counts[i] == rate/ticksPerSecond*ticksPerBucket; i++ {
						millis = append(millis, time.Since(start.Add(time.Duration(i+1)*width-tickInterval)).Seconds()*1000)
					}
					return len(millis) == warmUp+buckets
				})
			})
			return running.Wait()
		})
	})
	if err != nil {
		return err
	}
	millis = millis[warmUp:]
	s.judge(quantile(millis, 0.99) < 1000, fmt.Sprintf("stats: at %dk changes a second, %s can be queried after a median of %.0f ms, and %.0f at the 99th percentile; the goal is 1000",
		rate/1000, kind.name, quantile(millis, 0.5), quantile(millis, 0.99)))
	return nil
}
