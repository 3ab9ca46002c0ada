package testenv

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a running program, together with any children that it starts.
type Process struct {
	tb       TB
	cmd      *exec.Cmd
	output   lockedBuffer
	exited   chan struct{}
	exitErr  error
	endGroup func()
}

// Start runs a program until the test ends. A failed test shows its output.
func Start(tb TB, path string, args ...string) *Process {
	tb.Helper()
	return StartCommand(tb, exec.Command(path, args...))
}

// StartCommand is Start for a command with its own environment or directory.
func StartCommand(tb TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p, err := spawn(cmd)
	must(tb, err)
	p.tb = tb
	tb.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Output(), "WARNING: DATA RACE") {
			tb.Fatalf("%s reported a data race:\n%s", cmd, p.Output())
		}
		if tb.Failed() {
			tb.Logf("output of %s:\n%s", cmd, p.lastOutput())
		}
	})
	return p
}

func spawn(cmd *exec.Cmd) (*Process, error) {
	guard, endGroup, err := atExit("kill -KILL 0")
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, exited: make(chan struct{}), endGroup: endGroup}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.WaitDelay = 5 * time.Second // A child that left the group may hold the output open.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard}
	if err := cmd.Start(); err != nil {
		endGroup()
		return nil, err
	}
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// guards keeps each guard's pipe from the garbage collector, which would close it.
var guards sync.Map

// atExit starts a guard: a shell that leads a new process group and runs script
// when now is called or this process ends, in whatever way.
func atExit(script string, args ...string) (pid int, now func(), err error) {
	guard := exec.Command("sh", append([]string{"-c", "read _; " + script, "guard"}, args...)...)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var pipe io.Closer
	if pipe, err = guard.StdinPipe(); err != nil {
		return 0, nil, err
	}
	if err := guard.Start(); err != nil {
		return 0, nil, err
	}
	guards.Store(guard, pipe)
	return guard.Process.Pid, sync.OnceFunc(func() {
		_ = pipe.Close()
		_ = guard.Wait() // A guard that ends its group ends itself too.
		guards.Delete(guard)
	}), nil
}

// scratchDir makes a directory that lasts as long as this process.
func scratchDir() (string, error) {
	dir, err := os.MkdirTemp("", "stockgate-")
	if err != nil {
		return "", err
	}
	// The pause lets other guards end the servers that write there.
	_, _, err = atExit(`sleep 1; rm -rf "$1"`, dir)
	return dir, err
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns what the program has written so far, to either stream.
func (p *Process) Output() string { return p.output.String() }

func (p *Process) lastOutput() string {
	const shown = 4 << 10
	output := p.Output()
	return output[max(0, len(output)-shown):]
}

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal to the program.
func (p *Process) Signal(signal os.Signal) {
	p.tb.Helper()
	must(p.tb, p.cmd.Process.Signal(signal))
}

// Wait waits for the program to end, and returns nil if its status was 0.
func (p *Process) Wait() error {
	p.tb.Helper()
	Eventually(p.tb, p.cmd.String()+" to exit", p.Exited)
	return p.exitErr
}

// Stop asks the program to shut down, and waits as Wait does.
func (p *Process) Stop() error {
	p.tb.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill ends the program and its children at once, as a crash would.
func (p *Process) Kill() {
	p.endGroup()
	<-p.exited
}

// Await is Eventually, but fails at once if the program ends first.
func (p *Process) Await(what string, done func() bool) {
	p.tb.Helper()
	must(p.tb, p.await(what, done))
}

// AwaitListening waits until addr accepts connections.
func (p *Process) AwaitListening(addr string) {
	p.tb.Helper()
	p.Await("a listener on "+addr, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

func (p *Process) await(what string, done func() bool) error {
	var ok bool
	err := poll(func() bool {
		exited := p.Exited()
		ok = done()
		return ok || exited
	})
	if ok {
		return nil
	}
	if err == nil {
		err = fmt.Errorf("%s ended with %s", p.cmd.Path, p.cmd.ProcessState)
	}
	return fmt.Errorf("waiting for %s: %w\n%s", what, err, p.lastOutput())
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
