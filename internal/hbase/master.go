package hbase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/hbase/hbasepb"
	"github.com/tailrace/tailrace/internal/retry"
)

// Describe returns a table's schema. Unlike reads and writes, it needs the Master.
func (c *Client) Describe(ctx context.Context, table string) (Schema, error) {
	ctx, done := c.begin(ctx)
	defer done()
	table = canonical(table)
	name := tableName(table)
	if len(name.Namespace) == 0 || len(name.Name) == 0 {
		return Schema{}, &MissingTableError{table}
	}
	var reply hbasepb.DescribeReply
	err := c.askMaster(ctx, "GetTableDescriptors", &hbasepb.DescribeRequest{Tables: []*hbasepb.TableName{name}}, &reply)
	if err == nil && len(reply.Schemas) == 0 || classOf(err) == "TableNotFoundException" {
		err = &MissingTableError{table}
	}
	if err != nil {
		return Schema{}, aboutTable(table, err)
	}
	return schemaOf(table, reply.Schemas[0]), nil
}

// DescribeAll returns the schema of every table but HBase's own.
func (c *Client) DescribeAll(ctx context.Context) (schemas []Schema, err error) {
	ctx, done := c.begin(ctx)
	defer done()
	var reply hbasepb.DescribeReply
	if err := c.askMaster(ctx, "GetTableDescriptors", new(hbasepb.DescribeRequest), &reply); err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	for _, m := range reply.Schemas {
		schemas = append(schemas, schemaOf(canonical(string(m.Name.GetNamespace())+":"+string(m.Name.GetName())), m))
	}
	return schemas, nil
}

// CreateTable makes a table, and its namespace if that is missing, and returns once every region
// has a server. The splits may be another table's region starts: empty and repeated ones are ignored.
// If the table exists, it waits likewise, changes nothing, and returns ErrTableExists.
func (c *Client) CreateTable(ctx context.Context, schema Schema, splits [][]byte) error {
	ctx, done := c.begin(ctx)
	defer done()
	table := canonical(schema.Table)
	splits = slices.DeleteFunc(slices.Clone(splits), func(key []byte) bool { return len(key) == 0 })
	slices.SortFunc(splits, bytes.Compare)
	request := &hbasepb.CreateTableRequest{Schema: schema.message(), Splits: slices.CompactFunc(splits, bytes.Equal)}

	err := c.createTable(ctx, request)
	if classOf(err) == "TableExistsException" {
		err = ErrTableExists
	} else if err != nil {
		return aboutTable(table, err)
	}
	if waitErr := c.retry(ctx, func() error { return c.checkAssigned(ctx, table) }); waitErr != nil {
		err = waitErr
	}
	return aboutTable(table, err)
}

func (c *Client) createTable(ctx context.Context, request *hbasepb.CreateTableRequest) error {
	namespace := &hbasepb.CreateNamespaceRequest{Namespace: &hbasepb.Namespace{Name: request.Schema.Name.Namespace}}
	if len(namespace.Namespace.Name) == 0 || len(request.Schema.Name.Name) == 0 {
		return errors.New("its name or namespace is empty")
	}
	// Trying the table first spares a user who may not create namespaces a refusal.
	for pace := (backoff{client: c}); ; {
		request.NonceGroup, request.Nonce = rand.Uint64(), rand.Uint64() //nolint:gosec // They need only differ.
		err := c.runProcedure(ctx, "CreateTable", request)
		if classOf(err) != "NamespaceNotFoundException" {
			return err
		}
		if err := c.runProcedure(ctx, "CreateNamespace", namespace); err != nil && classOf(err) != "NamespaceExistException" {
			return err
		}
		// Someone else's namespace may exist before it can be used.
		if err := pace.wait(ctx, errors.New("its namespace is not ready")); err != nil {
			return err
		}
	}
}

func (c *Client) checkAssigned(ctx context.Context, table string) error {
	all, err := c.readLayout(ctx, table)
	if _, missing := errors.AsType[*MissingTableError](err); missing {
		return errors.New("hbase:meta has none of its regions")
	}
	for _, at := range all {
		if err := at.assigned(); err != nil {
			return err
		}
	}
	return err
}

// runProcedure asks the Master for a change, and waits for its outcome.
func (c *Client) runProcedure(ctx context.Context, method string, request proto.Message) error {
	var procedure hbasepb.Procedure
	// HBase 1 makes a namespace before it replies, and gives no id.
	if err := c.askMaster(ctx, method, request, &procedure); err != nil || procedure.Id == nil {
		return err
	}
	for pause := firstPause; ; pause = min(2*pause, 200*time.Millisecond) {
		var outcome hbasepb.ProcedureOutcome
		if err := c.askMaster(ctx, "getProcedureResult", &procedure, &outcome); err != nil {
			return err
		}
		if cause := outcome.Failure.GetCause(); cause != nil {
			return newServerError("the Master", cause)
		}
		if outcome.State != hbasepb.ProcedureOutcome_STATE_RUNNING {
			return nil
		}
		_ = retry.Sleep(ctx, pause) // If the context ends, the next call says so.
	}
}

// askMaster calls whichever Master is active.
func (c *Client) askMaster(ctx context.Context, method string, request, reply proto.Message) error {
	return c.retry(ctx, func() error {
		address := c.master.Load()
		if address == nil {
			found, err := c.zookeeper.server(ctx, "master")
			if err != nil {
				return err
			}
			address = &found
			c.master.Store(address)
		}
		_, err := c.pool.ask(ctx, endpoint{*address, masterService}, method, request, reply)
		if err != nil && !IsFinal(err) {
			c.master.CompareAndSwap(address, nil)
		}
		return err
	})
}
