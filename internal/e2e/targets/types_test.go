//go:build servers

package targets

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each is a column's definition, and its values in three rows. A fourth has only NULLs.
var everyType = [][4]string{
	{"tiny TINYINT", "-128", "127", "0"},
	{"medium MEDIUMINT UNSIGNED", "16777215", "0", "1"},
	{"plain INT", "-2147483648", "2147483647", "0"},
	{"big BIGINT", "-9223372036854775808", "9223372036854775807", "9007199254740993"},
	{"unsigned64 BIGINT UNSIGNED", "18446744073709551615", "9223372036854775808", "0"},
	{"money DECIMAL(10,2)", "-99999999.99", "0.05", "0"},
	{"long38 DECIMAL(38,10)", "-9999999999999999999999999999.9999999999", "0.0000000001", "128"},
	{"wide DECIMAL(65,30)", strings.Repeat("9", 35) + "." + strings.Repeat("9", 30), "-0." + strings.Repeat("0", 29) + "1", "1"},
	{"float_ FLOAT", "0.1", "-1.5e38", "1e-30"},
	{"double_ DOUBLE", "0.1e0 + 0.2e0", "-1.7976931348623157e308", "5e-324"},
	{"bits BIT(64)", "18446744073709551615", "0", "256"},
	{"flag BIT(1)", "1", "0", "1"},
	{"year_ YEAR", "0", "1901", "2155"},
	{"day DATE", "'0001-01-01'", "'9999-12-31'", "'1582-10-10'"},
	{"moment DATETIME(6)", "'0001-01-01'", "'1969-12-31 23:59:59.5'", "'9999-12-31 23:59:59.999999'"},
	{"instant TIMESTAMP(3) NULL", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999'", "'2024-03-31 01:30:00.120'"},
	{"span TIME(6)", "'-838:59:59'", "'-00:00:00.000001'", "'100:00:01.5'"},
	{"words VARCHAR(60)", `'it''s "q" \\ \\N \t, \r\n 😀 '`, "''", `'\\.'`},
	{"latin CHAR(5) CHARSET latin1", "'é€'", "'NULL'", "'=1+1'"},
	{"long_text LONGTEXT", "REPEAT('é', 300000)", "'''); DROP TABLE t; --'", "'\n'"},
	{"bin_fixed BINARY(3)", "'a'", "X'005C27'", "X'FFFEFD'"},
	{"bin_long LONGBLOB", "REPEAT(X'00FF0A', 1000)", "''", `'\\x41'`},
	{"bin_point GEOMETRY", "ST_GeomFromText('POINT(1 2)')", "ST_GeomFromText('LINESTRING(0 0, 1 1)')", "ST_GeomFromText('POINT(0 0)')"},
	{"choice ENUM('', 'a', 'é')", "''", "'é'", "'bad'"},
	{"members SET('x', 'y')", "'y,x'", "''", "'y'"},
	{"document JSON", `'{"aa": 1.0, "b": [2, "\\u0000\\n"]}'`, "'null'", "JSON_OBJECT('d', 1.50)"},
}

func TestEveryTypeArrivesExactly(t *testing.T) {
	t.Parallel()
	var definitions []string
	var values [3][]string
	for _, column := range everyType {
		definitions = append(definitions, column[0])
		for i := range values {
			values[i] = append(values[i], column[1+i])
		}
	}
	insert := func(first int) (statements []string) {
		for i, row := range values {
			statements = append(statements, fmt.Sprintf("INSERT INTO t VALUES (%d, %s)", first+i, strings.Join(row, ", ")))
		}
		return append(statements, fmt.Sprintf("INSERT INTO t (id) VALUES (%d)", first+3))
	}
	tr := newTrial(t, allTargets, append([]string{"CREATE TABLE t (id INT PRIMARY KEY, " + strings.Join(definitions, ", ") + ")"}, insert(1)...)...).start()
	tr.awaitEqual("t")
	tr.exec(append(insert(11), "UPDATE t SET id = 20 WHERE id = 1", "DELETE FROM t WHERE id = 2")...)
	tr.awaitEqual("t")
	for _, to := range rowTargets {
		assert.Contains(t, tr.command("verify", "DB-"+to.name), "7 rows compared, 0 different", to.name)
	}
	assert.Regexp(t, `(?s)job \S+pg, \S+ +it is copied to \w+_pg.t in store warehouse`, tr.command("check"))
}

func TestEveryKindOfKeyFindsItsRow(t *testing.T) {
	t.Parallel()
	columns := []string{"u BIGINT UNSIGNED", "d DECIMAL(30,4)", "float_ FLOAT", "at DATETIME(3)", "stamp TIMESTAMP(2)", "span TIME(1)", "bin_ VARBINARY(9)", "e ENUM('a','b')", "y YEAR", "b BIT(9)"}
	tr := newTrial(t, allTargets,
		"CREATE TABLE mixed ("+strings.Join(columns, ", ")+", n INT, PRIMARY KEY (u, d, float_, at, stamp, span, bin_, e, y, b))",
		"INSERT INTO mixed VALUES (18446744073709551615, -1.5, 0.1, '2024-01-02 03:04:05.120', '2024-01-02', '-100:00:00.5', X'005C22', 'b', 0, 256, 1), "+
			"(18446744073709551614, -1.5, 0.1, '2024-01-02 03:04:05.120', '2024-01-02', '-100:00:00.5', X'005C22', 'b', 0, 256, 2), (0, 100, 1e20, '0001-01-01', '2030-01-01 01:01:01.1', '0', '', 'a', 2000, 0, 3)",
		"CREATE TABLE words (k VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY, n INT)",
		`INSERT INTO words VALUES ('a', 1), ('B', 2), ('c ', 3), ('"{x,\\}', 4), ('NULL', 5), ('', 6)`,
		"CREATE TABLE keyless (n INT)", "INSERT INTO keyless VALUES (1), (1)",
	).start()
	tr.awaitEqual("mixed", "words", "keyless")
	tr.exec("UPDATE mixed SET n = n + 10", "DELETE FROM mixed WHERE n = 12", "INSERT INTO keyless VALUES (1), (NULL)",
		"UPDATE words SET k = 'A' WHERE n = 1", "UPDATE words SET k = 'c' WHERE n = 3", "UPDATE words SET n = n + 10")
	tr.awaitEqual("mixed", "words", "keyless")
	for _, to := range rowTargets {
		assert.Contains(t, tr.command("verify", "DB-"+to.name, "--table", "DB.mixed"), "2 rows compared, 0 different", to.name)
		assert.Contains(t, tr.command("verify", "DB-"+to.name, "--table", "DB.words"), "6 rows compared, 0 different", to.name)
	}
}

func TestHostileNamesStayNames(t *testing.T) {
	t.Parallel()
	const table = "a \"b\"; `c` 'd"
	long := strings.Repeat("é", 40)
	tr := newTrial(t, []*target{toPostgres, toMySQL, toParquet},
		"CREATE TABLE `a \"b\"; ``c`` 'd` (`select` INT PRIMARY KEY, `x\"; DROP TABLE y; --` INT, xmin INT, `"+long+"1` INT, `"+long+"2` INT, _tailrace_version INT, Mixed INT)",
		"INSERT INTO `a \"b\"; ``c`` 'd` VALUES (1, 2, 3, 4, 5, 6, 7)",
		"CREATE TABLE t (id INT PRIMARY KEY, `a b` INT, `a-b` INT, dt INT, `1st` INT)", "INSERT INTO t VALUES (1, 2, 3, 4, 5)",
	).start()
	common := row{"select": "1", `x"; DROP TABLE y; --`: "2", "source_tailrace_version": "6", "Mixed": "7"}
	with := func(more row) []row {
		maps.Copy(more, common)
		return []row{more}
	}
	tr.awaitRows(toMySQL, table, with(row{"xmin": "3", long + "1": "4", long + "2": "5"}))
	tr.awaitQuery(toPostgres, `SELECT xmin_, "Mixed", source_tailrace_version FROM COPY."a ""b""; `+"`c`"+` 'd"`, row{"xmin_": "3", "Mixed": "7", "source_tailrace_version": "6"})
	tr.await(func() error { return tr.process.Applied(tr.ctx, tr.expand("DB-pg")) })
	assert.Contains(t, tr.command("verify", "DB-pg"), "1 row compared, 0 different")
	tr.awaitRows(toParquet, "t", []row{{"id": "1", "a_b": "2", "a_b_2": "3", "dt": "4", "c1st": "5"}})
}

func TestAValueThatCannotBeHeldFollowsItsPolicy(t *testing.T) {
	t.Parallel()
	stop, nulled, asText := toPostgres, toPostgres.with("nulled", `invalid_dates: "null", nul: replace`), toPostgres.with("text", "invalid_dates: text, nul: replace")
	letters, files := toPostgres.with("letters", "dead_letters: true, nul: replace"), toParquet.with("parquet", "invalid_dates: text")
	tr := newTrial(t, []*target{stop, nulled, asText, letters, files, toMySQL, toHash},
		"CREATE TABLE dates (id INT PRIMARY KEY, d DATE, at TIMESTAMP NULL)", "INSERT INTO dates VALUES (1, '2024-02-31', 0), (2, '2024-01-01', NULL)",
		"CREATE TABLE nul (id INT PRIMARY KEY, v TEXT)", `INSERT INTO nul VALUES (1, 'a\0b')`,
		"CREATE TABLE nul_key (k VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY)", `INSERT INTO nul_key VALUES ('a\0b'), ('a␀b')`,
	).start()
	tr.awaitTrouble(stop, "dates", "row 1: column d: the target has no such day as 2024-02-31; set the job's `invalid_dates`")
	tr.awaitTrouble(stop, "nul", "row 1: column v: its text has a NUL character")
	tr.awaitTrouble(nulled, "nul_key", "a value of a key is never altered")
	valid := row{"id": "2", "d": "2024-01-01"}
	tr.awaitRows(nulled, "dates", []row{{"id": "1"}, valid})
	tr.awaitRows(nulled, "nul", []row{{"id": "1", "v": "a␀b"}})
	for _, to := range []*target{asText, files, toMySQL, toHash} {
		tr.awaitRows(to, "dates", []row{{"id": "1", "d": "2024-02-31", "at": "0000-00-00 00:00:00"}, valid})
	}
	for _, to := range []*target{files, toMySQL, toHash} {
		tr.awaitRows(to, "nul_key", []row{{"k": "a\x00b"}, {"k": "a␀b"}})
	}
	metrics, err := tr.process.Get(tr.ctx, "/metrics")
	require.NoError(t, err)
	assert.Regexp(t, tr.expand(`tailrace_replayer_altered_values_total{name="DB-nulled",reason="invalid_date",table="DB.dates"} [1-9]`), string(metrics))
	assert.Contains(t, tr.command("verify", "DB-nulled", "--table", "DB.dates"), "0 different")

	tr.awaitRows(letters, "dates", []row{valid})
	tr.awaitRows(letters, "nul_key", []row{{"k": "a␀b"}})
	out, err := tr.try("verify", "DB-letters", "--table", "DB.dates")
	require.Error(t, err)
	assert.Regexp(t, `missing +1`, out)
	tr.exec("UPDATE dates SET d = '2024-02-29', at = NULL WHERE id = 1", `DELETE FROM nul_key WHERE k = 'a\0b'`)
	tr.awaitRows(letters, "dates", []row{{"id": "1", "d": "2024-02-29"}, valid})
	assert.Contains(t, tr.command("verify", "DB-letters", "--table", "DB.nul_key"), "1 row compared, 0 different")
}
