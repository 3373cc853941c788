// Command demo is `make demo`: real servers, made-up traffic, copies and counts of it, and `tailrace tail` showing it.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tailrace/tailrace/internal/testbed"
)

const config = `kafka: {brokers: [%s]}
http: {listen: ${HTTP}}
bridge: {listen: ${BRIDGE}}
redis: %s
stores:
  main: %s
  shop: %q
  vault: %q
  warehouse: %q
tables:
  messages:
    store: main
    columns: {"d:from": string, "d:text": string, "d:likes": int64}
  friends: {store: main}
  settings: {store: main}
  shop.orders: {store: shop}
secondaryindex:
  friend-of: {table: friends, per: cell, value: cell.qualifier, to: main}
replayer:
  orders: {tables: [shop.orders], to: main, create: true}
  archive: {tables: [messages], to: main, as: "archive:{table}", create: true}
  reporting: {tables: [shop.orders, messages, anonymous], to: warehouse}
  cache: {tables: [shop.orders], to: redis, format: json}
  lake: {tables: [shop.orders], to: vault, flush: 10s}
backup:
  continuous: {tables: [messages], to: vault, keep: 1d, flush: 2s, settle: 3s}
stats:
  sent: {tables: [messages], where: "'d:from' in row", by: {from: "row['d:from']"}}
  takings: {tables: [shop.orders], where: "op == 'update' && row.status == 'paid'", sum: row.price, by: {item: row.item}}
flows:
  themes: {tables: [settings], select: [{column: "d:theme", as: theme}], format: cloudevents_json}
  anonymous:
    tables: [messages]
    where: "'d:from' in row"
    lookup: {sender: {store: main, table: settings, key: "row['d:from']", columns: [{column: "d:theme", as: theme}]}}
    select: ["d:from", "d:text", theme]
    mask: {row_key: hash, "d:from": hash, "d:text": redact}
    mask_key: %q
abuse:
  listen: %s
  token_file: %q
  counters:
    written: {tables: [messages], subject: "row['d:from']"}
  rules:
    flood: {counter: written, window: 1m, over: 600, for: 10m}
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	if !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	say("stopped; no server or data is left")
}

func say(text string) { fmt.Println("==", text) }

// run ends only with an error, which is ctx's if the user stopped it.
func run(ctx context.Context) error {
	bed, err := testbed.New(ctx)
	if err != nil {
		return err
	}
	defer bed.Close()
	bed.Progress = say
	hbase, kafka, err := bed.StartBoth(ctx, testbed.HBaseOptions{}, testbed.KafkaOptions{})
	if err != nil {
		return err
	}

	orders, err := openShop(ctx, bed)
	if err != nil {
		return err
	}

	warehouse, err := bed.StartPostgres(ctx, testbed.PostgresOptions{})
	if err != nil {
		return err
	}

	redis, err := bed.StartRedis(ctx, testbed.RedisOptions{})
	token := filepath.Join(bed.Dir, "token")
	if err := cmp.Or(err, os.WriteFile(token, []byte(rand.Text()), 0o600)); err != nil {
		return err
	}

	tailrace, err := bed.NewTailrace(fmt.Sprintf(config, kafka.Bootstrap(), redis.URL(), hbase.URL, orders.URL(), "file://"+filepath.Join(bed.Dir, "vault"), warehouse.URL(), rand.Text(), bed.FreeAddress(), token))
	if err != nil {
		return err
	}
	if err := hbase.CreateTable(ctx, testbed.Table{Name: "messages", Families: []string{"d"}, Splits: [][]byte{[]byte("m")}}); err != nil {
		return err
	}
	if err := createFriends(ctx, hbase); err != nil {
		return err
	}
	if err := writeSettings(ctx, hbase); err != nil {
		return err
	}
	var c chat
	if err := writeHistory(ctx, hbase, &c); err != nil {
		return err
	}
	if err := addPeer(ctx, tailrace, hbase); err != nil {
		return err
	}
	say("starting the bridge and the services: tailrace run")
	if err := tailrace.Start(ctx); err != nil {
		return err
	}
	err = whileRunning(ctx, tailrace,
		// Some jobs start at their topic's end, and would miss what is written for them before that.
		func(ctx context.Context) error {
			return testbed.Await(ctx, func() error { return tailrace.Begun(ctx) })
		},
		func(ctx context.Context) error { return showCopy(ctx, tailrace) },
		func(ctx context.Context) error { return showWarehouse(ctx, tailrace, warehouse, redis) },
		func(ctx context.Context) error { return showIndex(ctx, tailrace, hbase) },
		func(ctx context.Context) error { return showEvent(ctx, tailrace, hbase, kafka) },
		func(ctx context.Context) error { return showFlow(ctx, tailrace) },
		func(ctx context.Context) error { return showRestore(ctx, tailrace, hbase) },
		func(ctx context.Context) error { return showBurst(ctx, tailrace, hbase) },
	)
	if err != nil {
		return err
	}

	say("the console is at http://" + tailrace.HTTPAddress + "/")
	say("in another terminal, try:")
	fmt.Printf("export TAILRACE_CONFIG=%s\nbin/tailrace check\nbin/tailrace status\nbin/tailrace pause archive; sleep 5; bin/tailrace verify archive; bin/tailrace resume archive\n"+
		"bin/tailrace verify reporting\nbin/tailrace ddl lake\nbin/tailrace tail anonymous\nbin/tailrace index get friend-of --prefix '' --json\n"+
		"bin/tailrace stats sent --follow --step 1s\nbin/tailrace penalty pardon mallory\nbin/tailrace penalty simulate --window 10s --over 20\n"+
		"bin/tailrace tail messages --from start --limit 3 --json\ncurl -s %s/metrics | grep ^tailrace\n",
		tailrace.ConfigFile, tailrace.HTTPAddress)
	say("writing to HBase and MySQL, and reading from Kafka: tailrace tail messages, tailrace tail shop.orders (Ctrl-C stops everything)")
	var tails []*testbed.Process
	for _, table := range []string{"messages", "shop.orders"} {
		command := tailrace.Command(ctx, "tail", table)
		command.Stdout = os.Stdout
		tail, err := bed.Start("tail", command)
		if err != nil {
			return err
		}
		tails = append(tails, tail)
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(400 * time.Millisecond):
			if err := cmp.Or(hbase.Write(ctx, "messages", c.next()), orders.next(ctx), tails[0].Exited(), tails[1].Exited(), tailrace.Exited()); err != nil {
				return err
			}
		}
	}
}

// whileRunning takes steps in turn. They would wait for ever for a process that has ended, so it then gives that one's log.
func whileRunning(ctx context.Context, tailrace *testbed.Tailrace, steps ...func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = tailrace.Wait(ctx) // Exited says why.
		cancel()
	}()
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return cmp.Or(tailrace.Exited(), err)
		}
	}
	return nil
}

// addPeer adds the peer that `tailrace peer` prints.
func addPeer(ctx context.Context, tailrace *testbed.Tailrace, hbase *testbed.HBase) error {
	out, err := tailrace.Output(ctx, "peer", "--json")
	var printed struct {
		ID, Endpoint, Statement string
		Tables                  []string
		Config                  map[string]string
	}
	if err := cmp.Or(err, json.Unmarshal([]byte(out), &printed)); err != nil {
		return err
	}
	say("adding the peer that `tailrace peer` prints:")
	fmt.Println(printed.Statement)
	peer := testbed.Peer{ID: printed.ID, Endpoint: printed.Endpoint, Config: printed.Config, Tables: map[string][]string{}}
	for _, table := range printed.Tables {
		peer.Tables[table] = []string{}
	}
	return hbase.AddPeer(ctx, peer)
}
