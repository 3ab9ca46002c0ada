// Package rig runs the built programs and talks to them as an operator and as
// buyers do. The benchmark and the black-box tests share it.
package rig

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"stockgate/internal/testenv"
)

// Token is the admin token of every node.
const Token = "an-admin-token-for-loopback-tests-only"

const secret = "a-signing-secret-for-loopback-tests-only"

// headerIdentity believes X-User and X-Device from this machine.
const headerIdentity = `
trusted_proxies: [127.0.0.1]
identity:
  user: {header: X-User}
  device: {header: X-Device}
`

// Config says how a node differs from the defaults. With no stores named, a
// gateway uses the embedded ones.
type Config struct {
	Redis    string  // URL
	MySQL    string  // DSN
	Stockd   []*Node // in place of MySQL
	Upstream string  // URL
	// Identity is top-level YAML in place of the default, which believes the
	// X-User and X-Device headers.
	Identity string
	// YAML is the rest of the file, such as routes.
	YAML string
	// CPUs, in taskset's form, confines the node to some cores.
	CPUs string
}

// Node is a running gateway or stockd.
type Node struct {
	*testenv.Process
	URL        string // where buyers go; a stockd does not listen there
	AdminURL   string
	ConfigPath string

	tb      testenv.TB
	cpus    string
	command []string
}

// Gateway runs `stockgate serve` and waits until it is ready.
func Gateway(tb testenv.TB, cfg Config) *Node {
	tb.Helper()
	return startNode(tb, cfg, testenv.Program(tb, "stockgate"), "serve")
}

// Stockd runs `stockd` and waits until it is ready.
func Stockd(tb testenv.TB, cfg Config) *Node {
	tb.Helper()
	return startNode(tb, cfg, testenv.Program(tb, "stockd"))
}

func startNode(tb testenv.TB, cfg Config, command ...string) *Node {
	tb.Helper()
	listen, admin, dir := testenv.FreeAddr(tb), testenv.FreeAddr(tb), tb.TempDir()
	n := &Node{URL: "http://" + listen, AdminURL: "http://" + admin, tb: tb, cpus: cfg.CPUs}
	n.ConfigPath = WriteFile(tb, dir, "stockgate.yaml", cfg.file(listen, admin, filepath.Join(dir, "data")))
	n.command = append(command, "-c", n.ConfigPath)
	n.Start()
	return n
}

func (c Config) file(listen, admin, dataDir string) string {
	var file strings.Builder
	set := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&file, "%s: %q\n", key, value)
		}
	}
	set("listen", listen)
	set("upstream", c.Upstream)
	set("redis", c.Redis)
	set("mysql", c.MySQL)
	set("data_dir", dataDir)
	set("secret", secret)
	if len(c.Stockd) > 0 {
		file.WriteString("stockd:\n")
		for _, stockd := range c.Stockd {
			fmt.Fprintf(&file, "  - %s\n", stockd.AdminURL)
		}
	}
	fmt.Fprintf(&file, "admin:\n  listen: %s\n  token: %s\n", admin, Token)
	return file.String() + cmp.Or(c.Identity, headerIdentity) + "\n" + c.YAML + "\n"
}

// Start brings back a node that was stopped or killed, with the same addresses
// and data, and waits until it is ready.
func (n *Node) Start() {
	n.tb.Helper()
	n.Process = StartOn(n.tb, n.cpus, n.command...)
	n.Await(n.AdminURL+" to be ready", func() bool {
		return Send(http.MethodGet, n.AdminURL+"/readyz", "").Status == http.StatusOK
	})
}

// CLI runs a stockgate command, such as "audit", with this node's config.
func (n *Node) CLI(args ...string) (output string, err error) {
	n.tb.Helper()
	printed, err := exec.Command(testenv.Program(n.tb, "stockgate"), append(args, "-c", n.ConfigPath)...).CombinedOutput()
	return string(printed), err
}

// Audit fails the test unless `stockgate audit` finds the ledger and Redis right.
func (n *Node) Audit() {
	n.tb.Helper()
	if output, err := n.CLI("audit"); err != nil {
		n.tb.Fatalf("stockgate audit: %v\n%s", err, output)
	}
}

// StartOn runs a command on the given cores, or on any when cpus is empty.
func StartOn(tb testenv.TB, cpus string, command ...string) *testenv.Process {
	tb.Helper()
	if cpus != "" {
		command = append([]string{testenv.Tool(tb, "taskset"), "-c", cpus}, command...)
	}
	return testenv.Start(tb, command[0], command[1:]...)
}

// WriteFile writes a file in dir and returns its path.
func WriteFile(tb testenv.TB, dir, name, text string) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatalf("%v", err)
	}
	return path
}
