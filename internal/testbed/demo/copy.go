package main

import (
	"context"
	"fmt"

	"github.com/tailrace/tailrace/internal/testbed"
)

// writeHistory writes messages that only a snapshot will find.
func writeHistory(ctx context.Context, hbase *testbed.HBase, c *chat) error {
	say("writing messages from before Tailrace")
	for range 200 {
		if err := hbase.Write(ctx, "messages", c.next()); err != nil {
			return err
		}
	}
	return hbase.RollLogs(ctx)
}

func showCopy(ctx context.Context, tailrace *testbed.Tailrace) error {
	say("the job `archive` copies them to archive:messages, by a snapshot, and then follows the changes")
	if err := testbed.Await(ctx, func() error { return tailrace.Applied(ctx, "archive") }); err != nil {
		return err
	}
	say("is the copy right? tailrace verify archive")
	out, err := tailrace.Output(ctx, "verify", "archive")
	fmt.Print(out)
	return err
}
