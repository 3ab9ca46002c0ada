package testenv

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// sqlServer is an initialised data directory of MySQL or MariaDB, and the way to serve it.
type sqlServer struct {
	program string
	args    []string
	admin   string // DSN with every privilege and no database
}

// newSQLServer prepares dir for the named program. Where MySQL cannot be had,
// mysqld is MariaDB's, so the kind of server is asked and not assumed.
func newSQLServer(name, dir, addr string) (sqlServer, error) {
	program, err := findTool(name)
	if err != nil {
		return sqlServer{}, err
	}
	version, err := exec.Command(program, "--version").Output()
	if err != nil {
		return sqlServer{}, err
	}
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	server := sqlServer{
		program: program,
		admin:   "root@tcp(" + addr + ")/",
		// The socket's path is relative because a whole one can be too long for the kernel.
		args: slices.Concat(common, []string{"--bind-address=127.0.0.1", "--port=" + port(addr), "--socket=sql.sock", "--max-connections=1000"}),
	}
	if !strings.Contains(string(version), "MariaDB") {
		server.args = append(server.args, "--mysqlx=OFF")
		return server, run(program, append(common, "--initialize-insecure")...)
	}
	installer, err := findTool("mariadb-install-db")
	if err != nil {
		return sqlServer{}, err
	}
	return server, run(installer, append(common, "--auth-root-authentication-method=normal", "--skip-test-db", "--force")...)
}

func (s sqlServer) awaitReady(p *Process) error {
	db, err := sql.Open("mysql", s.admin)
	if err != nil {
		return err
	}
	defer db.Close()
	return p.await("the database server", func() bool { return db.Ping() == nil })
}

// MySQLServer is a server of one test's own, with MySQL's default durability.
type MySQLServer struct {
	DSN string // of an empty database

	tb      TB
	server  sqlServer
	process *Process
}

// PrivateMySQL starts a server that the test may stop. That takes seconds:
// tests that only need a database use MySQL.
func PrivateMySQL(tb TB) *MySQLServer {
	tb.Helper()
	server, err := newSQLServer("mysqld", tb.TempDir(), FreeAddr(tb))
	must(tb, err)
	s := &MySQLServer{tb: tb, server: server}
	s.Start()
	s.DSN = s.NewDatabase()
	return s
}

// NewDatabase returns the DSN of another empty database on this server.
func (s *MySQLServer) NewDatabase() string {
	s.tb.Helper()
	dsn, _ := createDatabase(s.tb, s.server.admin)
	return dsn
}

// Start brings a stopped server back, with its data, on the same address.
func (s *MySQLServer) Start() {
	s.tb.Helper()
	s.process = Start(s.tb, s.server.program, s.server.args...)
	must(s.tb, s.server.awaitReady(s.process))
}

// Stop ends the server as a crash would.
func (s *MySQLServer) Stop() { s.process.Kill() }

// PID returns the server's process id.
func (s *MySQLServer) PID() int { return s.process.PID() }
