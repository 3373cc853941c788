package consumers_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/proto/record"
)

// A whole consumer. Start it several times to share the work, and steer it with
// `tailrace status`, `pause`, `resume` and `rewind`.
func ExampleRunSink() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	job := consumers.SinkConfig{
		Job:    "audit",
		Tables: []string{"messages"},
		Kafka:  []kgo.Opt{kgo.SeedBrokers("localhost:9092")},
	}
	err := consumers.RunSink(ctx, job, consumers.HandlerFunc(func(_ context.Context, batch consumers.Batch) error {
		for _, m := range batch.Messages {
			if _, err := fmt.Println(record.TimeText(m.Record), record.Escape(m.Row), len(m.Cells)); err != nil {
				return err // The batch is tried again.
			}
		}
		return nil
	}))
	if err != nil {
		log.Print(err)
	}
}

func ExampleReader() {
	ctx := context.Background()
	reader, err := consumers.NewReader(ctx, consumers.ReaderConfig{
		Table: "messages",
		Kafka: []kgo.Opt{kgo.SeedBrokers("localhost:9092")},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()
	for {
		messages, err := reader.Read(ctx)
		if err != nil {
			log.Print(err)
			return
		}
		for _, m := range messages {
			for _, cell := range m.Cells {
				fmt.Println(record.Escape(m.Row), record.KindName(cell.Kind), record.Column(cell))
			}
		}
	}
}
