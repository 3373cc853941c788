package job

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/stores"
)

func namesOf(tables []catalog.Table) (names []string) {
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return names
}

// Find returns the job's tables as they are now, in order. With an error it returns those that it could find.
func (j Job) Find(ctx context.Context) ([]catalog.Table, error) {
	tables, err := j.Config.Named(j.Tables)
	if len(tables) < len(j.Config.Tables) {
		ctx, cancel := context.WithTimeout(ctx, stores.AnswerTimeout)
		defer cancel()
		published, kafkaErr := j.published(ctx)
		shipped, hbaseErr := j.shipped(ctx)
		tables, err = slices.Concat(tables, j.Tables.Named(), published, shipped), errors.Join(err, kafkaErr, hbaseErr)
	}
	tables = slices.DeleteFunc(tables, func(t catalog.Table) bool { return !j.Config.Reads(t.Name) })
	slices.SortFunc(tables, func(a, b catalog.Table) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(tables, func(a, b catalog.Table) bool { return a.Name == b.Name }), err
}

func (j Job) published(ctx context.Context) ([]catalog.Table, error) {
	client, err := j.Brokers.Connect()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return j.Tables.Published(ctx, client)
}

// shipped finds the HBase tables that a pattern places in a store. One that nobody writes to has no topic to find it by.
func (j Job) shipped(ctx context.Context) (tables []catalog.Table, err error) {
	for _, store := range j.Stores.HBaseNames() {
		if !slices.ContainsFunc(j.Tables.Patterns(), func(p catalog.Pattern) bool { return p.Store == store }) {
			continue
		}
		schemas, schemasErr := j.Stores.HBase(store).DescribeAll(ctx)
		capture, captureErr := j.Stores.HBase(store).Capture(ctx)
		err = cmp.Or(err, schemasErr, captureErr)
		for _, schema := range schemas {
			t, unlisted := j.Tables.FromSource(store, schema.Table, catalog.TopicConfig{})
			if _, shipped := capture.Families(schema); shipped && unlisted == nil && t.Store == store {
				tables = append(tables, t)
			}
		}
	}
	return tables, err
}
