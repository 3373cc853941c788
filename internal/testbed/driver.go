package testbed

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
)

// A Driver calls HBase's and Kafka's own Java clients, in a JVM beside this process. It is safe for concurrent use.
type Driver struct {
	process *Process
	// rolling keeps a roll of the WALs apart from the adding of peers. HBase 2.6 can abort a RegionServer if they meet.
	rolling sync.RWMutex

	mu      sync.Mutex
	input   *json.Encoder
	lastID  int
	waiting map[int]chan reply
}

type request struct {
	ID     int    `json:"id"`
	Method string `json:"method"`
	Args   []any  `json:"args"`
}

type reply struct {
	ID     int             `json:"id"`
	Result json.RawMessage `json:"result"`
	Error  string          `json:"error"`
}

func startDriver(b *Bed, cmd *exec.Cmd) (*Driver, error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, childOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childOutput.Close()
	cmd.Stdout = childOutput
	d := &Driver{input: json.NewEncoder(input), waiting: map[int]chan reply{}}
	d.process, err = b.Start("driver", cmd)
	go d.listen(output)
	return d, err
}

func (d *Driver) listen(output io.ReadCloser) {
	defer output.Close()
	for replies := json.NewDecoder(output); ; {
		var r reply
		if replies.Decode(&r) != nil {
			return
		}
		d.mu.Lock()
		d.waiting[r.ID] <- r
		delete(d.waiting, r.ID)
		d.mu.Unlock()
	}
}

// ask calls a public Java method by name, and decodes its result.
func ask[Result any](ctx context.Context, d *Driver, method string, args ...any) (result Result, err error) {
	answer := make(chan reply, 1)
	d.mu.Lock()
	d.lastID++
	d.waiting[d.lastID] = answer
	err = d.input.Encode(request{d.lastID, method, args})
	d.mu.Unlock()
	if err != nil {
		return result, fmt.Errorf("%s: %w", method, err)
	}
	select {
	case r := <-answer:
		if r.Error != "" {
			return result, fmt.Errorf("%s: %s", method, r.Error)
		}
		return result, json.Unmarshal(r.Result, &result)
	case <-d.process.exited:
		return result, d.process.Exited()
	case <-ctx.Done():
		return result, fmt.Errorf("%s: %w", method, ctx.Err())
	}
}

// do is ask for a method with no result.
func (d *Driver) do(ctx context.Context, method string, args ...any) error {
	_, err := ask[struct{}](ctx, d, method, args...)
	return err
}
