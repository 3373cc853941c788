package testbed

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// A Process is a server or a command. Its output goes to a log file unless redirected.
type Process struct {
	Name string

	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs a command in a process group of its own, so that Ctrl-C reaches only this program.
// On Linux it dies with this program, however that ends.
func (b *Bed) Start(name string, cmd *exec.Cmd) (*Process, error) {
	log, err := os.CreateTemp(b.Dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	if cmd.Dir == "" {
		cmd.Dir = b.Dir
	}
	cmd.SysProcAttr = childAttributes()
	p := &Process{Name: name, cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread() // Go would otherwise end the thread, and with it any other child that it has started.
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Exited reads the outcome from cmd.
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.processes = append(b.processes, p)
	return p, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, such as SIGSTOP to freeze the process.
func (p *Process) Signal(signal syscall.Signal) error { return p.cmd.Process.Signal(signal) }

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process is gone already.
	<-p.exited
}

// Wait returns the exit status, once there is one.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s is still running: %w", p.Name, ctx.Err())
	}
}

type exitedError struct{ p *Process }

func (e *exitedError) Error() string {
	log := e.p.Log()
	return fmt.Sprintf("%s has ended (%s). %s ends:\n%s", e.p.Name, e.p.cmd.ProcessState, filepath.Base(e.p.log), log[max(0, len(log)-3000):])
}

// Exited returns nil while the process runs, and then an error with the end of its log.
func (p *Process) Exited() error {
	select {
	case <-p.exited:
		return &exitedError{p}
	default:
		return nil
	}
}

// LogFile returns where its output goes.
func (p *Process) LogFile() string { return p.log }

// Log returns what the process has written so far.
func (p *Process) Log() []byte {
	text, _ := os.ReadFile(p.log) // Start created it.
	return text
}

// AwaitLog waits until the process has written some text.
func (p *Process) AwaitLog(ctx context.Context, text string) error {
	return Await(ctx, func() error {
		exited := p.Exited()
		if bytes.Contains(p.Log(), []byte(text)) {
			return nil
		}
		if exited != nil {
			return exited
		}
		return fmt.Errorf("%s does not say %q", p.log, text)
	})
}
