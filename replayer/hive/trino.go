package hive

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/trinodb/trino-go-client/trino"

	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/stores"
)

const (
	trinoTimeout = 10 * time.Minute
	// rememberedFolders bounds a declarer's memory. Forgetting one costs a search for partitions.
	rememberedFolders = 100_000
)

// A declarer knows what Trino has yet to be told. A nil one is for a job with no Trino.
type declarer struct {
	due chan struct{}

	mu       sync.Mutex
	folders  map[string]bool
	revision int  // of the newest files
	news     bool // in either
}

func newDeclarer() *declarer {
	return &declarer{due: make(chan struct{}, 1), folders: map[string]bool{}}
}

func (d *declarer) note(folder string, revision int) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.folders) >= rememberedFolders {
		clear(d.folders)
	}
	d.news = d.news || !d.folders[folder] || revision > d.revision
	d.folders[folder], d.revision = true, max(d.revision, revision)
}

func (d *declarer) wake() {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.news && len(d.due) == 0 {
		d.due <- struct{}{}
	}
	d.news = false
}

// keepDeclared runs beside the job, so that files are written while Trino is away.
func (t *table) keepDeclared(ctx context.Context) {
	for declared := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-t.declarer.due:
		}
		for pause := time.Second; ; pause = min(2*pause, time.Minute) {
			revision, err := t.declare(ctx, declared)
			if declared = revision; err == nil || ctx.Err() != nil {
				break
			}
			t.Log.Warn("Trino lacks the newest partitions or columns, and will be told again", "job", t.Job.Name, "table", t.Table.Name, "error", err)
			_ = retry.Sleep(ctx, pause) // The next try meets its error.
		}
	}
}

func (t *table) withTrino(ctx context.Context, use func(context.Context, *sql.DB) error) error {
	config := t.config.Trino
	address, _ := url.Parse(string(config.URL)) // The config is valid.
	if address.User == nil {
		address.User = url.User("tailrace")
	}
	dsn := &trino.Config{ServerURI: address.String(), Source: "tailrace", SessionProperties: map[string]string{config.catalog() + ".timestamp_precision": "MICROSECONDS"}}
	var err error
	if config.TLS != nil {
		transport := new(http.Transport)
		defer transport.CloseIdleConnections()
		dsn.CustomClientName = fmt.Sprintf("tailrace-%p", transport) // The driver takes a client only by name.
		if transport.TLSClientConfig, err = config.TLS.Load(); err == nil {
			err = trino.RegisterCustomClient(dsn.CustomClientName, &http.Client{Transport: transport})
			defer trino.DeregisterCustomClient(dsn.CustomClientName)
		}
	}
	var name string
	var db *sql.DB
	if err == nil {
		name, err = dsn.FormatDSN()
	}
	if err == nil {
		db, err = sql.Open("trino", name)
	}
	if err == nil {
		defer db.Close()
		ctx, cancel := context.WithTimeout(ctx, trinoTimeout)
		defer cancel()
		err = use(ctx, db)
	}
	if err != nil {
		return fmt.Errorf("cannot use Trino at %s: %w", address.Host, err)
	}
	return nil
}

// checkTrino also finds a table that the job has been unable to bring up to date.
func (t *table) checkTrino(ctx context.Context, l *layout) error {
	ctx, cancel := context.WithTimeout(ctx, stores.AnswerTimeout)
	defer cancel()
	d := t.declaration(l, true)
	return t.withTrino(ctx, func(ctx context.Context, db *sql.DB) error {
		if _, err := db.ExecContext(ctx, "SHOW SCHEMAS FROM "+d.quote(d.catalog)); err != nil { //nolint:gosec // It is quoted.
			return err
		}
		has, err := d.declared(ctx, db)
		if has != nil && d.outdates(*has) {
			return fmt.Errorf("%s is out of date; see the job's log, and that the catalog has hive.allow-drop-table=true", d.table())
		}
		return err
	})
}

// declare returns the revision that Trino has been told of. It is called only once there are files, since Trino refuses a folder that is not there.
func (t *table) declare(ctx context.Context, told int) (int, error) {
	l, err := t.readLayout(ctx) // Another worker may have a newer one.
	if err != nil {
		return told, err
	}
	d := t.declaration(l, true)
	err = t.withTrino(ctx, func(ctx context.Context, db *sql.DB) error {
		has, err := d.declared(ctx, db)
		if err != nil {
			return err
		}
		for _, statement := range d.due(has, told < l.Revision) {
			if _, err := db.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("%.60s: %w", statement, err)
			}
		}
		return nil
	})
	if err != nil {
		return told, err
	}
	return l.Revision, nil
}

// declared returns nil if Trino has no such table. It refuses a table or a view that is someone else's.
func (d declaration) declared(ctx context.Context, db *sql.DB) (has *stamp, _ error) {
	for _, name := range []string{d.name, d.changes()} {
		var comment sql.NullString
		err := db.QueryRowContext(ctx, "SELECT comment FROM system.metadata.table_comments WHERE catalog_name = ? AND schema_name = ? AND table_name = ?",
			d.catalog, d.schema, name).Scan(&comment)
		if errors.Is(err, sql.ErrNoRows) || name == d.name && comment.String == d.viewComment() {
			continue
		} else if err != nil {
			return nil, err
		}
		has = new(stamp)
		if _, err := fmt.Sscanf(comment.String, stampFormat, &has.source, &has.files, &has.fields); err != nil || has.source != d.stamp().source {
			return nil, fmt.Errorf("its %s.%s is not Tailrace's for %s; drop that, or choose another name with `as` or `rename`", d.space(), d.quote(name), d.Table)
		}
	}
	return has, nil
}

func (d declaration) outdates(has stamp) bool {
	return has.files != d.stamp().files || has.fields < len(d.Fields)
}

// due makes a table anew when it has gained columns, since its partitions would each keep the old ones. That deletes no file.
func (d declaration) due(has *stamp, revised bool) (statements []string) {
	switch {
	case has == nil:
		return d.statements()[1:]
	case d.outdates(*has):
		return append([]string{"DROP TABLE IF EXISTS " + d.table()}, d.statements()[2:]...)
	}
	if d.partition != "" {
		statements = append(statements, d.findPartitions())
	}
	if revised && has.fields == len(d.Fields) {
		statements = append(statements, d.createView())
	}
	return statements
}
