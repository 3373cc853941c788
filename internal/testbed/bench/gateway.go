package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tailrace/tailrace/abuse/penalty"
	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
)

const usualPenalties = 100_000

// gatewaySubject is penalized for every second i.
func gatewaySubject(i, penalties int) string { return fmt.Sprint("user", i*7919%(2*penalties)) }

func (b *bench) gateway(ctx context.Context) error {
	if err := b.checks(ctx, usualPenalties); err != nil {
		return err
	}
	return b.checks(ctx, 10*usualPenalties)
}

// checks times one caller's checks, by gRPC and by HTTP, in turns with a bare GET of the same Redis.
func (b *bench) checks(ctx context.Context, penalties int) error {
	const warmUp, calls = 2000, 20_000
	topic := fmt.Sprint("bench.gateway.penalties", penalties)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	progress(fmt.Sprintf("gateway: storing %d penalties", penalties))
	redis, err := b.bed.StartRedis(ctx, testbed.RedisOptions{})
	if err != nil {
		return err
	}
	defer redis.Kill()
	if err := b.storePenalties(ctx, topic, penalties); err != nil {
		return err
	}
	process, err := b.bed.NewTailrace(fmt.Sprintf(config+"redis: %s\nabuse: {listen: ${GATEWAY}, topic: %s}", b.kafka.Bootstrap(), redis.URL(), topic))
	if err == nil {
		err = process.Start(ctx, "abuse")
	}
	if err != nil {
		return err
	}
	defer process.Kill()
	conn, err := grpc.NewClient(process.GatewayAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := testbed.Await(ctx, func() error {
		if redis.Client.DBSize(ctx).Val() <= int64(penalties) {
			return errors.New("the penalties are not in Redis")
		}
		return redis.Client.Set(ctx, "bare", make([]byte, 60), 0).Err()
	}); err != nil {
		return err
	}

	rpc := pb.NewPenaltyServiceClient(conn)
	ways := []struct {
		name   string
		call   func(i int) error
		millis []float64
	}{
		{name: "a bare Redis GET", call: func(int) error { return redis.Client.Get(ctx, "bare").Err() }},
		{name: "a check by gRPC", call: func(i int) error {
			answer, err := rpc.Check(ctx, &pb.CheckRequest{Subject: gatewaySubject(i, penalties)})
			if err == nil && answer.GetPenalized() != (i%2 == 0) {
				err = fmt.Errorf("the answer about %s is wrong", gatewaySubject(i, penalties))
			}
			return err
		}},
		{name: "a check by HTTP", call: func(i int) error {
			return fetch(ctx, "http://"+process.GatewayAddress+"/v1/check?subject="+gatewaySubject(i, penalties))
		}},
	}
	for i := range warmUp + calls {
		for w := range ways {
			began := time.Now()
			if err := ways[w].call(i); err != nil {
				return err
			}
			if i >= warmUp {
				ways[w].millis = append(ways[w].millis, time.Since(began).Seconds()*1000)
			}
		}
	}
	peak, err := peakMiB(process.Process)
	if err != nil {
		return err
	}
	fmt.Printf("\nOne caller, among %d penalties, which the gateway serves in %.0f MiB; half of its subjects have one\n", penalties, peak)
	for w, way := range ways {
		median := quantile(way.millis, 0.5)
		fmt.Printf("  %-17s median %.3f ms, 99th percentile %.3f ms\n", way.name, median, quantile(way.millis, 0.99))
		if w > 0 {
			b.judge(median < 1, fmt.Sprintf("gateway: among %d penalties, %s takes a median of %.3f ms; the goal is under 1", penalties, way.name, median))
		}
	}
	metrics, err := process.Get(ctx, "/metrics")
	if answered := regexp.MustCompile(`lookups_total{source="memory"} (\S+)`).FindSubmatch(metrics); answered != nil {
		fmt.Printf("  %s of %d checks were answered from the gateway's memory, and the rest from Redis\n", answered[1], 2*(warmUp+calls))
	}
	return err
}

func (b *bench) storePenalties(ctx context.Context, topic string, penalties int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.kafka.Addresses...), kgo.DefaultProduceTopic(topic), kgo.UnknownTopicRetries(20))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := penalty.EnsureTopic(ctx, client, topic); err != nil {
		return err
	}
	records, now := make([]*kgo.Record, penalties), time.Now()
	for i := range records {
		key, value, err := penalty.Penalty{
			Subject: gatewaySubject(2*i, penalties), Kind: "block", Rule: "flood", Issued: now, Until: now.Add(time.Hour), CountedFrom: now.Add(-time.Minute), Offence: 1, Count: 601,
		}.Encode()
		if err != nil {
			return err
		}
		records[i] = &kgo.Record{Key: key, Value: value}
	}
	return client.ProduceSync(ctx, records...).FirstErr()
}

func fetch(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(io.Discard, resp.Body); err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, resp.Status)
	}
	return err
}
