package secondaryindex

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWrongIndexIsRefusedWithTheRemedy(t *testing.T) {
	const usual = "table: users, to: main, "
	for keys, want := range map[string]string{
		`to: main, value: key`:                                                "needs `table`",
		`table: users, value: key`:                                            "needs `to`",
		`table: users, to: main`:                                              "needs `value`",
		`table: "u*", to: main, value: key`:                                   "cannot be a pattern",
		`table: other, to: main, value: key`:                                  "with its `store`",
		`table: users, to: mian, value: key`:                                  "main",
		`table: users, to: shop, value: key`:                                  "store for an index",
		`table: users, to: redis, value: key`:                                 "has no Redis",
		usual + `value: "row['d:other']"`:                                     "declare it",
		usual + `value: "cells.map(c, c.qualifier)"`:                          "`per: cell`",
		usual + `value: cell.qualifier`:                                       "needs `per: cell`",
		usual + `value: "row['d:city']", per: cell`:                           "cannot use `row`",
		usual + `value: "before['d:city']"`:                                   "only on what a row holds now",
		usual + `value: cell.timestamp, per: cell`:                            "only on what a row holds now",
		usual + `value: key, where: "op == 'insert'"`:                         "x.where: an index depends only",
		usual + `value: key, per: column`:                                     "cell",
		usual + `value: key, covered: ["d:other"]`:                            "declare it",
		usual + `value: key, covered: ["d:age", "d:age"]`:                     "listed twice",
		usual + `value: key, per: cell, covered: ["d:age"]`:                   "[cell.value]",
		usual + `value: [key, key, key, key, key, key, key, key, key]`:        "the limit is 8",
		usual + `value: key, covered: [` + strings.Repeat("d:a, ", 257) + `]`: "the limit is 256",
		usual + `value: key, rate: -1`:                                        "negative",
	} {
		_, err := load(t, users, keys)
		assert.ErrorContains(t, err, want, keys)
	}
	_, err := load(t, users, `table: shop.orders, to: main, value: [row.city, "row.tags.split(',')"], covered: [qty]`)
	assert.NoError(t, err, "MySQL's columns need no declaring")
}

func TestOnlyWhatDecidesEntriesMakesAnotherDefinition(t *testing.T) {
	const index = `value: "row['d:city']"`
	first := defined(t, users, index)
	assert.Equal(t, first.hash, defined(t, `store: main, columns: {"d:city": string}`, `value: ["row['d:city']"], rate: 5, dead_letters: true, per: row`).hash)
	for _, more := range []string{`, where: "key != ''"`, `, covered: ["d:age"]`} {
		assert.NotEqual(t, first.hash, defined(t, users, index+more).hash, more)
	}

	retyped := defined(t, `store: main, columns: {"d:city": int64}`, index)
	assert.NotEqual(t, first.hash, retyped.hash)
	_, err := revive(first.stored, retyped.table)
	assert.ErrorContains(t, err, "`columns.d:city` has changed")
}

func TestAnEarlierDefinitionIsKnownAsSuchWhenTheTableDeclaresMore(t *testing.T) {
	const index = "per: cell, value: cell.value"
	earlier, now := defined(t, "store: main", index), defined(t, users, index)
	revived, err := revive(earlier.stored, now.table)
	require.NoError(t, err)
	assert.Equal(t, earlier.hash, revived.hash)
	assert.NotEqual(t, now.hash, revived.hash)
}
