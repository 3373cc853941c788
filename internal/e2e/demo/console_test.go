//go:build servers

package demo

import (
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	_ "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed/browser"
)

func TestTheConsoleShowsTheDemo(t *testing.T) {
	t.Parallel()
	chromium, err := browser.Start(t.Context(), bed)
	require.NoError(t, err)
	page := chromium.Open(t, "http://"+tailrace.HTTPAddress, "/")
	page.Sees(`[data-column="0"]`, "main HBase", "shop MySQL")
	page.Sees(`[data-column="1"]`, "friends", "messages", "settings", "shop.orders")
	page.Sees(`[data-column="2"]`, "anonymous")
	page.Sees(`[data-column="3"]`, "archive replayer", "continuous backup", "friend-of index", "sent stats", "themes flows", "written abuse", "rows")
	page.Sees(`[data-column="4"]`, "main", "vault", "redis")
	page.Sees("h1", "Everything is keeping up")
	page.Picture("demo")

	page.Click("messages")
	page.Sees("tbody", "archive", "continuous")
	page.Click("Schema")
	page.Sees("tbody", "d yes 10 forever", "d:likes int64")
	page.Picture("demo-families")
	page.Click("Live tail")
	page.Sees("tbody", `d:from="user`)
	page.Picture("demo-tail")
	page.Fill("[name=where]", "row[")
	page.Press(input.Enter)
	page.Sees(".blank", "The condition:")
	page.Fill("[name=where]", "'d:from' in row && key.startsWith('nowhere')")
	page.Press(input.Enter)
	page.Sees(".blank", "Waiting for the next change")
	page.Fill("[name=where]", "!('d:from' in row)")
	page.Press(input.Enter)
	page.Await(`document.querySelectorAll("tbody tr").length >= 2 && !document.querySelector("tbody").innerText.includes("d:from")`, "true")

	page.Eval(`location.hash = "#/tables/shop.orders/tail"`)
	page.Sees("tbody", "insert")
	column := fmt.Sprint("note", time.Now().Unix()) // A demo may be tested twice.
	alter := "ALTER TABLE shop.orders ADD " + column + " VARCHAR(80)"
	inShop(t, alter)
	page.Sees("tbody", alter)
	page.Click("Schema")
	page.Sees(".version", column+" added", alter, "price decimal(8,2)", "Version 1 4 columns")
	page.Picture("demo-schema")

	page.Click("Statistics")
	page.Await(`document.querySelector(".u-over") && document.querySelector("dd").innerText`, "^[1-9]")
	page.Picture("demo-stats")
	page.Click("By from")
	page.Sees(".u-legend", "user")
	page.Picture("demo-stats-by")

	page.Click("Abuse")
	page.Sees("h1", "Abuse") // The view before has such a button too.
	page.Click("1 h")
	page.Sees(`[aria-label="Top subjects"] tbody`, "mallory 1,000", "user")
	page.Sees(`[aria-label="Penalties"] tbody`, "mallory Rule flood: more than 600 changes in 1m block")
	page.Picture("demo-abuse")

	page.Click("Backups")
	page.Sees(".ranges", "messages Up to")
	page.Picture("demo-backups")
}

// inShop runs a statement on the demo's MySQL.
func inShop(t *testing.T, statement string) {
	config, err := os.ReadFile(tailrace.ConfigFile)
	require.NoError(t, err)
	db, err := sql.Open("mysql", fmt.Sprintf("root@tcp(%s)/", regexp.MustCompile(`mysql://root@([\d.:]+)`).FindSubmatch(config)[1]))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), statement)
	require.NoError(t, err)
}
