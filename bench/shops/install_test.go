//go:build shops

package shops

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

// installation is a shop from npm, with an empty database.
type installation struct {
	t         *testing.T
	dir, addr string
	seedFile  string
	env       []string
	database  *postgres
	server    *testenv.Process
}

// install keeps the packages in the cache for as long as the lock file is the same.
func install(t *testing.T, name, stock string) *installation {
	cache, err := os.UserCacheDir()
	check(t, err)
	home := t.TempDir()
	i := &installation{
		t: t, dir: filepath.Join(cache, "stockgate", "shops", name), addr: testenv.FreeAddr(t),
		seedFile: filepath.Join(home, "seed.json"), database: startPostgres(t),
	}
	i.env = append(os.Environ(),
		"VENDURE_DISABLE_TELEMETRY=true", "MEDUSA_DISABLE_TELEMETRY=true", "XDG_CONFIG_HOME="+home,
		"NODE_ENV=production", "LOG_LEVEL=warn", "DATABASE_URL="+i.database.url,
		"PORT="+portOf(i.addr), "STOCK="+stock, "SEED_FILE="+i.seedFile,
		"ADMIN_EMAIL="+adminEmail, "ADMIN_PASSWORD="+adminPassword)

	check(t, os.MkdirAll(i.dir, 0o750))
	files, err := filepath.Glob(filepath.Join(name, "*"))
	check(t, err)
	output(t, exec.Command("cp", append(files, i.dir)...))
	lock, err := os.ReadFile(filepath.Join(name, "package-lock.json"))
	check(t, err)
	installed := filepath.Join(i.dir, "node_modules", ".installed-from")
	if before, _ := os.ReadFile(installed); !bytes.Equal(before, lock) {
		output(t, exec.Command(testenv.Tool(t, "npm"), "ci", "--prefix", i.dir, "--ignore-scripts", "--no-audit", "--no-fund"))
		check(t, os.WriteFile(installed, lock, 0o600))
	}
	return i
}

const adminEmail, adminPassword = "operator@shop.example", "a-password-for-loopback-tests"

func (i *installation) node(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Tool(i.t, "node"), args...)
	cmd.Dir, cmd.Env = i.dir, i.env
	return cmd
}

func startVendure(i *installation) { i.server = testenv.StartCommand(i.t, i.node("shop.js")) }

func startMedusa(i *installation) {
	const cli = "node_modules/@medusajs/cli/cli.js"
	output(i.t, i.node(cli, "db:migrate"))
	output(i.t, i.node(cli, "user", "--email", adminEmail, "--password", adminPassword))
	i.server = testenv.StartCommand(i.t, i.node(cli, "start", "--host", "127.0.0.1", "--port", portOf(i.addr)))
	i.server.Await("Medusa", func() bool { return rig.Send(http.MethodGet, "http://"+i.addr+"/health", "").Status == http.StatusOK })
	output(i.t, i.node("seed.js"))
}

func (i *installation) awaitSeed() (s seed) {
	i.server.Await("the shop to be stocked", func() bool {
		text, _ := os.ReadFile(i.seedFile)
		return json.Unmarshal(text, &s) == nil
	})
	return s
}

type postgres struct{ url, bin string }

func startPostgres(t *testing.T) *postgres {
	// Debian keeps the server's programs off the PATH.
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		found = []string{testenv.Tool(t, "initdb")}
	}
	addr := testenv.FreeAddr(t)
	db := &postgres{url: "postgres://shop@" + addr + "/postgres?sslmode=disable", bin: filepath.Dir(found[len(found)-1])}

	dir, err := os.MkdirTemp("", "stockgate-postgres-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var asUser []string
	if os.Geteuid() == 0 { // PostgreSQL does not run as root.
		const nobody = 65534
		check(t, os.Chown(dir, nobody, nobody))
		asUser = []string{"setpriv", "--reuid=" + strconv.Itoa(nobody), "--regid=" + strconv.Itoa(nobody), "--clear-groups"}
	}
	command := func(name string, args ...string) *exec.Cmd {
		line := slices.Concat(asUser, []string{filepath.Join(db.bin, name), "-D", dir}, args)
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir = dir
		return cmd
	}
	output(t, command("initdb", "--username=shop", "--auth=trust", "--encoding=UTF8", "--no-sync"))
	server := testenv.StartCommand(t, command("postgres", "-h", "127.0.0.1", "-p", portOf(addr), "-k", ""))
	t.Cleanup(func() { // Its workers leave the process group, so it is asked to end them.
		server.Signal(os.Interrupt)
		_ = server.Wait()
	})
	server.Await("PostgreSQL", func() bool { return db.psql("SELECT 1").Run() == nil })
	return db
}

func (db *postgres) psql(query string) *exec.Cmd {
	return exec.Command(filepath.Join(db.bin, "psql"), "--no-psqlrc", "-At", "-c", query, db.url)
}

func (db *postgres) count(t *testing.T, query string) int {
	n, err := strconv.Atoi(strings.TrimSpace(output(t, db.psql(query))))
	check(t, err)
	return n
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, printed)
	}
	return string(printed)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
