package main

import (
	"context"
	"fmt"

	"github.com/tailrace/tailrace/internal/testbed"
)

func showWarehouse(ctx context.Context, tailrace *testbed.Tailrace, warehouse *testbed.Postgres, redis *testbed.Redis) error {
	say("the job `reporting` keeps MySQL's orders and HBase's messages in PostgreSQL; `cache` keeps the orders in Redis, and `lake` as Parquet files")
	const query = "SELECT d_from, count(*) FROM messages WHERE d_from IS NOT NULL GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
	var sender, count string
	if err := testbed.Await(ctx, func() error { return tailrace.Applied(ctx, "rows", "reporting") }); err != nil {
		return err
	}
	if err := warehouse.DB.QueryRowContext(ctx, query).Scan(&sender, &count); err != nil {
		return err
	}
	fmt.Printf("%s;\n%s | %s\n", query, sender, count)
	const key = "tailrace:{rows:shop.orders}:1"
	return testbed.Await(ctx, func() error {
		order, err := redis.Client.Get(ctx, key).Result()
		if err == nil {
			fmt.Printf("GET %s\n%s\n", key, order)
		}
		return err
	})
}
