package testenv

import (
	"crypto/rand"
	"database/sql"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/go-sql-driver/mysql"
)

// MySQL returns the DSN of an empty database, dropped when the test ends, on
// the server that STOCKGATE_TEST_MYSQL names. Without one, it starts a server
// that all tests of this process share.
func MySQL(tb TB) string {
	tb.Helper()
	return sharedMySQL.database(tb)
}

// MariaDB is MySQL for the server that STOCKGATE_TEST_MARIADB names.
func MariaDB(tb TB) string {
	tb.Helper()
	return sharedMariaDB.database(tb)
}

// SharedServer is a database server on which many tests each make a database.
type SharedServer struct {
	// Variable is the environment variable that can name a running server.
	Variable string
	// Admin returns the server's DSN, and starts the server first if need be.
	Admin func() (string, error)
}

var (
	sharedMySQL   = newSharedServer("STOCKGATE_TEST_MYSQL", "mysqld")
	sharedMariaDB = newSharedServer("STOCKGATE_TEST_MARIADB", "mariadbd")
)

// SharedServers lists the servers behind MySQL and MariaDB.
func SharedServers() []SharedServer { return []SharedServer{sharedMySQL, sharedMariaDB} }

func newSharedServer(variable, program string) SharedServer {
	return SharedServer{Variable: variable, Admin: sync.OnceValues(func() (string, error) {
		if dsn := os.Getenv(variable); dsn != "" {
			return dsn, nil
		}
		return startForProcess(program)
	})}
}

// startForProcess starts a server that lasts as long as this process. No test
// crashes it, so it need not wait for the disk.
func startForProcess(program string) (admin string, err error) {
	dir, err := scratchDir()
	if err != nil {
		return "", err
	}
	addr, claim, err := claimAddr()
	if err != nil {
		return "", err
	}
	defer claim.Close()
	server, err := newSQLServer(program, dir, addr)
	if err != nil {
		return "", err
	}
	p, err := spawn(exec.Command(server.program, append(server.args, "--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0")...))
	if err != nil {
		return "", err
	}
	return server.admin, server.awaitReady(p)
}

func (s SharedServer) database(tb TB) string {
	tb.Helper()
	admin, err := s.Admin()
	must(tb, err)
	dsn, name := createDatabase(tb, admin)
	tb.Cleanup(func() {
		// A transaction that the test left open must fail it, not hang it.
		must(tb, execute(admin, "SET lock_wait_timeout = 60", "DROP DATABASE IF EXISTS "+name))
	})
	return dsn
}

func createDatabase(tb TB, admin string) (dsn, name string) {
	tb.Helper()
	cfg, err := mysql.ParseDSN(admin)
	must(tb, err)
	cfg.DBName = "test_" + strings.ToLower(rand.Text()[:12])
	must(tb, execute(admin, "CREATE DATABASE "+cfg.DBName))
	return cfg.FormatDSN(), cfg.DBName
}

// execute runs statements in turn on one connection.
func execute(dsn string, statements ...string) error {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			return err
		}
	}
	return nil
}

// OpenDB connects to a database until the test ends.
func OpenDB(tb TB, dsn string) *sql.DB {
	tb.Helper()
	db, err := sql.Open("mysql", dsn)
	must(tb, err)
	tb.Cleanup(func() { _ = db.Close() })
	return db
}
