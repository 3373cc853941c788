package app

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/setting"
)

const secret = "p#ss: {word"

func load(t *testing.T, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tailrace.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadConfig(path, func(name string) (string, bool) { return secret, name == "PASSWORD" })
}

func TestAMistakeIsNamedWithItsLineKeyAndRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"kafka:\n  brokres: [a:1]":                                     `:2: kafka.brokres: unknown key; did you mean "brokers"?`,
		"\nnonsense: 1":                                                ":2: nonsense: unknown key; choose from abuse, backup, bridge, control",
		"kafka: {brokers: 'a:1,b:1'}":                                  "takes a list",
		"kafka: {brokers: []}":                                         ":1: kafka.brokers: needs at least one",
		"kafka: {sasl: {user: u, password: '${MISSING}'}}":             "kafka.sasl.password: the environment variable MISSING is not set",
		"kafka: {sasl: {user: u, password: p, mechanism: plan}}":       `did you mean "plain"?`,
		"topics:\n  key: row\n  key: region":                           ":3: topics.key: already given on line 2",
		"topics:\n\n  partitions: 0":                                   ":3: topics.partitions: must be at least 1",
		"topics: {partitions: 1e3}":                                    "expected a whole number",
		"topics: {partitions: }":                                       "has no value",
		"topics: {retention: 7}":                                       "with units",
		"topics: {retention: 0}":                                       "zero would delete changes at once",
		"topics: {prefix: 'a/b'}":                                      "cannot be part of a topic's name",
		"topics: {config: {cleanup.policy: compact}}":                  "compaction would drop changes",
		"topics: [a]":                                                  "expected keys with values",
		"tables:\n  t:\n    store: mian\nstores: {main: 'hbase://zk'}": `:3: tables.t.store: unknown store "mian"; did you mean "main"?`,
		"tables: {t: {columns: {'d:n': long}}}":                        "Java's long is int64",
		"tables: {t: {columns: {n: int64}}}":                           `tables.t.columns.n: name a column as "FAMILY:QUALIFIER"`,
		"tables: {a: {source: t}, b: {source: t}}":                     "table a has the same source",
		"tables: {'[': {}}":                                            "not a valid pattern",
		"tables: {t: {feeds: [1]}}":                                    "CLUSTER-UUID/PEER-ID",
		"stores: {s: 'hbase://'}":                                      "stores.s: host 1 of the URL",
		"bridge: {listen: 7070}":                                       "expected one HOST:PORT",
		"bridge: {listen: ':7070'}":                                    "allow_insecure: true",
		"bridge: {listen: '0.0.0.0:7070', token_file: t}":              "allow_insecure: true",
		"bridge: {advertise: '0.0.0.0:7070'}":                          "cannot connect to 0.0.0.0:7070",
		"bridge: {tls: true}":                                          "bridge.tls: needs cert_file and key_file",
		"bridge: {max_entry_size: 769 MiB}":                            "from 1 byte to 768 MiB",
		"bridge: {snapshot: {regions: 65}}":                            "from 1 to 64",
		"bridge: {buffer: lots}":                                       "is not a size",
		"http: {profiling: maybe}":                                     "expected true or false",
		"kafka:\n\tbrokers: [a:1]":                                     "indent with spaces",
		"topics: {}\n---\nkafka: {}":                                   ":2: a second YAML document",
		"tables: &a {<<: *a}":                                          "tailrace.yaml",
		"#" + strings.Repeat(" ", setting.MaxFileSize):                 "at most 4.0 MiB",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want, "%.80s", text)
	}
}

func TestSecretsNeverPrint(t *testing.T) {
	config, err := load(t, "kafka:\n  sasl:\n    user: $${LITERAL}\n    password: ${PASSWORD}")
	require.NoError(t, err)
	assert.Equal(t, secret, string(config.Kafka.SASL.Password))
	assert.Equal(t, "${LITERAL}", config.Kafka.SASL.User)
	assert.NotContains(t, fmt.Sprintf("%v %+v", *config.Kafka.SASL, *config.Kafka.SASL), "word}")

	for _, text := range []string{
		"stores: {s: 'mysql://u:hunter2@db:port'}", "stores: {s: 'mysql://u:hunter2'}", "stores: {s: 'sql://u:hunter2@db'}", "stores: {s: 'hbase://u:hunter2@zk'}",
		"kafka: {sasl: hunter2}", "kafka: {brokers: ['kafka://u:hunter2@b:1']}", "kafka: {sasl: {user: u, password: [hunter2]}}",
	} {
		_, err := load(t, text)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const text = "kafka:\n  brokers: b:1\n  tls: true\nbridge:\n  token_file: token\n  buffer: 16 MiB\n" +
		"tables:\n  a: &shared\n    topic: {partitions: 3, retention: forever}\n  é:\n    <<: *shared\n  bare:\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{text, "\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), string(wide), "---\n" + text + "---\n"} {
		config, err := load(t, saved)
		require.NoError(t, err)
		assert.Equal(t, []setting.Address{"b:1"}, config.Kafka.Brokers)
		assert.NotNil(t, config.Kafka.TLS)
		assert.EqualValues(t, 16<<20, config.Bridge.Buffer)
		assert.EqualValues(t, "127.0.0.1:7070", config.Bridge.Listen)
		assert.EqualValues(t, filepath.Join(filepath.Dir(config.path), "token"), config.Bridge.TokenFile)
		table, err := config.catalog.Table("é")
		require.NoError(t, err)
		assert.EqualValues(t, 3, table.Topic.Partitions)
		assert.Equal(t, "-1", table.Topic.Config["retention.ms"])
	}
	for _, empty := range []string{"", "# nothing yet\n", "kafka:\nbridge:\n"} {
		config, err := load(t, empty)
		require.NoError(t, err)
		assert.Equal(t, []setting.Address{"localhost:9092"}, config.Kafka.Brokers)
	}
}

func TestAJobsMistakeIsNamedToo(t *testing.T) {
	const base = "stores: {main: 'hbase://a', dr: 'hbase://b'}\ntables: {t: {store: main}}\nreplayer:\n  "
	for job, want := range map[string]string{
		"j: {to: dr}":                                                 ":4: replayer.j.tables: needs the names",
		"j: {tables: [t]}":                                            "needs `to`",
		"j: {tables: [t], to: dx}":                                    `replayer.j.to: unknown store "dx"; did you mean "dr"?`,
		"j.k: {tables: [t], to: dr}":                                  "cannot name a job",
		"j: {tables: ['['], to: dr}":                                  "not a valid pattern",
		"j: {tables: [t], to: dr, rate: -1}":                          "replayer.j.rate: cannot be negative",
		"j: {tables: [t], to: dr, creat: true}":                       `did you mean "create"?`,
		"j: {tables: [t], to: dr, start: beginning}":                  "or snapshot, earliest or latest",
		"j: {tables: [t], to: dr, start: 2999-01-01}":                 "is in the future",
		"j: {tables: [u], to: dr, start: snapshot}":                   "replayer.j.start: a snapshot needs to know where table u lives",
		"j: {tables: [u], to: dr, create: true}":                      "replayer.j.create: creating its like needs to know where table u lives",
		"j: {tables: [t], to: main}":                                  "would be copied onto itself",
		"j: {tables: [t, u], to: dr, as: one}":                        "tables t and u would both be copied to one",
		"j: {tables: [t], to: dr}\n  k: {tables: [u], to: dr, as: t}": ":5: replayer.k.tables: tables t and u would both be copied to t",
		"j: {tables: [t], to: dr, as: '{tabel}_copy'}":                "replayer.j.as: HBase has no user table",
		"j: {tables: [t], to: dr, rename: {t: 'hbase:meta'}}":         "replayer.j.rename.t: HBase has no user table",
		"j: {tables: [t], to: dr, rename: {u: v}}":                    "replayer.j.rename.u: the job does not read this table",
		"j: {tables: [t], to: dr, families: {a: c, b: c}}":            "would both be copied to c",
		"j: {tables: [t], to: dr, columns: ['*:q']}":                  "is not the name of a column family",
		"j: {tables: [t], to: dr, columns: ['d:*q']}":                 "has a * before its end",
		`j: {tables: [t], to: dr, where: "row['d:q'] == 'x'"}`:        "replayer.j.where: may use only `key`, `key_fields` and `table`",
		"j: {tables: [t], to: dr, where: 'size(cells) > 1'}":          "may use only `key`, `key_fields` and `table`",
	} {
		_, err := load(t, base+job)
		assert.ErrorContains(t, err, want, job)
	}
	for _, start := range []string{"snapshot", "earliest", "latest", "2026-01-31", "2026-01-31T08:30:00Z", "'2026-01-31 08:30'", "1767225603120", "2h"} {
		_, err := load(t, base+"j: {tables: t, to: dr, start: "+start+"}")
		assert.NoError(t, err, start)
	}
}

func TestAMistakeAboutImagesIsNamedToo(t *testing.T) {
	const base = "stores: {main: 'hbase://a', shop: 'mysql://u@db'}\n"
	for text, want := range map[string]string{
		"rows: {tables: [t]}": "rows.tables: images of table t need its schema and a snapshot",
		"rows: {tables: [t]}\ntables: {t: {store: main, topic: {key: region}}}": "rows.tables: table t can have no images: its topic is keyed by region",
		"rows: {tables: [t], horizon: 0}":                                       "rows.horizon: must be longer than replication can be behind",
		"rows: {tables: [t], cache: 1MiB}":                                      "rows.cache: must be at least 8MiB",
		"tables: {t: {store: main, keep: ['*:q']}}":                             `tables.t.keep: "*:q" is not FAMILY`,
		"tables: {t: {store: main, keep: ['d:*q']}}":                            `tables.t.keep: "d:*q" is not FAMILY`,
		"tables: {a.b: {store: shop, keep: [d]}}":                               "tables.a.b.keep: applies only to HBase",
		"replayer: {rows: {tables: [t], to: main}}":                             "replayer.rows: this is the name of the stage that makes images",
	} {
		_, err := load(t, base+text)
		assert.ErrorContains(t, err, want, text)
	}
}
