package consumers_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/proto/record"
)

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
