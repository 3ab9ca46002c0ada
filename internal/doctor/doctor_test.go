package doctor

import (
	"database/sql"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"stockgate/internal/config"
	"stockgate/internal/testenv"
	"stockgate/stockd/mysql"
)

// expect fails unless a finding has this severity and check, and says text.
func expect(t *testing.T, findings []Finding, severity Severity, check, text string) {
	t.Helper()
	for _, f := range findings {
		if f.Severity == severity && f.Check == check && strings.Contains(f.Detail+" "+f.Fix, text) {
			return
		}
	}
	t.Errorf("no %s %s with %q in %+v", severity, check, text, findings)
}

func examineMySQL(t *testing.T, dsn string) (r report) {
	r.mysql(t.Context(), dsn)
	return r
}

func exec(t *testing.T, db interface {
	Exec(string, ...any) (sql.Result, error)
}, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

func TestRedis(t *testing.T) {
	server := testenv.Redis(t)
	client := server.Client()
	examine := func(setup ...[]any) (r report) {
		for _, command := range setup {
			if err := client.Do(t.Context(), command...).Err(); err != nil {
				t.Fatal(err)
			}
		}
		r.redis(t.Context(), server.URL)
		return r
	}
	for _, finding := range examine() {
		if finding.Severity != OK {
			t.Errorf("a fresh Redis: %+v", finding)
		}
	}
	expect(t, examine([]any{"config", "set", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru"}), Fail, "redis.eviction", "allkeys-lru")
	expect(t, examine([]any{"config", "set", "maxmemory-policy", "volatile-ttl"}), Warn, "redis.eviction", "noeviction")
	expect(t, examine([]any{"config", "set", "maxmemory", "500kb"}), Warn, "redis.memory", "raise maxmemory")
	expect(t, examine([]any{"acl", "setuser", "default", "-@scripting"}), Fail, "redis.scripts", "+@scripting")
	host, port, _ := net.SplitHostPort(testenv.FreeAddr(t))
	expect(t, examine([]any{"replicaof", host, port}), Fail, "redis.role", "not a primary")
}

func TestAClusterMustBeNamedAsOne(t *testing.T) {
	_, busPort, _ := net.SplitHostPort(testenv.FreeAddr(t))
	server := testenv.Redis(t, "--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-announce-ip", "127.0.0.1")
	if err := server.Client().ClusterAddSlotsRange(t.Context(), 0, 16383).Err(); err != nil {
		t.Fatal(err)
	}
	var plain, cluster report
	plain.redis(t.Context(), server.URL)
	expect(t, plain, Fail, "redis.role", "?cluster=true")
	cluster.redis(t.Context(), server.URL+"?cluster=true")
	expect(t, cluster, OK, "redis.role", server.Addr+": it is a primary")
}

func TestStoresThatAreDown(t *testing.T) {
	findings := Examine(t.Context(), &config.Common{
		Redis: "redis://:hunter2@" + testenv.FreeAddr(t),
		MySQL: "app:hunter2@tcp(" + testenv.FreeAddr(t) + ")/stockgate",
		Admin: config.Admin{Listen: ":8081"},
	})
	expect(t, findings, Fail, "redis.connect", "refused")
	expect(t, findings, Fail, "mysql.connect", "refused")
	expect(t, findings, Warn, "admin.listen", "other machines")
	if text := fmt.Sprint(findings); strings.Contains(text, "hunter2") {
		t.Errorf("a password is in %s", text)
	}
}

func TestEmbedded(t *testing.T) {
	cfg := &config.Common{DataDir: t.TempDir(), Admin: config.Admin{Listen: "127.0.0.1:8081"}}
	for mode, want := range map[os.FileMode]Severity{0o700: OK, 0o777: Fail} {
		if err := os.Chmod(cfg.DataDir, mode); err != nil {
			t.Fatal(err)
		}
		expect(t, Examine(t.Context(), cfg), want, "data_dir", cfg.DataDir)
	}
}

func TestClockSkew(t *testing.T) {
	for skew, want := range map[time.Duration]Severity{0: OK, time.Hour: Warn, -time.Hour: Warn} {
		var r report
		r.clock("clock", time.Now().Add(skew), time.Now().Add(-time.Minute))
		expect(t, r, want, "clock", "")
	}
}

func TestTablesPlansAndDeadlocks(t *testing.T) {
	for name, database := range map[string]func(testenv.TB) string{"MySQL": testenv.MySQL, "MariaDB": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn := database(t)
			expect(t, examineMySQL(t, dsn), Warn, "mysql.tables", "missing")
			migrated, err := mysql.Open(t.Context(), dsn)
			if err != nil {
				t.Fatal(err)
			}
			defer migrated.Close()
			healthy := examineMySQL(t, dsn)
			for _, check := range []string{"mysql.role", "mysql.clock", "mysql.tables", "mysql.locks"} {
				expect(t, healthy, OK, check, "")
			}

			db := testenv.OpenDB(t, dsn)
			exec(t, db, "CREATE TABLE pair (id INT PRIMARY KEY, note TEXT)", "INSERT INTO pair (id) VALUES (1), (2)")
			// Another test on this server can have a later deadlock.
			var found report
			testenv.Eventually(t, "this deadlock to be the latest", func() bool {
				causeDeadlock(t, db)
				found = nil
				found.deadlock(t.Context(), db)
				return found[0].Severity == Warn
			})
			expect(t, found, Warn, "mysql.deadlock",
				"transaction 1 (UPDATE) waited for a lock on pair, index PRIMARY, and transaction 2 (UPDATE) waited for a lock on pair")
			if strings.Contains(found[0].Detail, "private") {
				t.Errorf("a statement's data is in %q", found[0].Detail)
			}

			const table = "skus"
			exec(t, db, "ALTER TABLE "+table+" DROP PRIMARY KEY")
			expect(t, examineMySQL(t, dsn), Fail, "mysql.locks", "restore the primary key")
			exec(t, db, "ALTER TABLE "+table+" ENGINE=MyISAM")
			expect(t, examineMySQL(t, dsn), Fail, "mysql.tables", "ALTER TABLE "+table+" ENGINE=InnoDB")
		})
	}
}

func causeDeadlock(t *testing.T, db *sql.DB) {
	const update = "UPDATE pair SET note = 'private' WHERE id = %d"
	var both [2]*sql.Tx
	for i := range both {
		tx, err := db.BeginTx(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = tx.Rollback() }()
		exec(t, tx, fmt.Sprintf(update, i+1))
		both[i] = tx
	}
	outcomes := make(chan error)
	for i, tx := range both {
		go func() {
			_, err := tx.Exec(fmt.Sprintf(update, 2-i))
			outcomes <- err
		}()
	}
	if first, second := <-outcomes, <-outcomes; (first == nil) == (second == nil) {
		t.Fatalf("no deadlock: %v, %v", first, second)
	}
}

func TestServerSettings(t *testing.T) {
	dsn := testenv.PrivateMySQL(t).DSN
	db := testenv.OpenDB(t, dsn)
	exec(t, db, "SET GLOBAL innodb_flush_log_at_trx_commit = 1, sync_binlog = 1, max_connections = 500")
	safe := examineMySQL(t, dsn)
	expect(t, safe, OK, "mysql.durability", "")
	expect(t, safe, OK, "mysql.connections", "of 500")
	expect(t, safe, OK, "mysql.deadlock", "no deadlock")

	exec(t, db, "SET GLOBAL innodb_flush_log_at_trx_commit = 2, max_connections = 10", "SET GLOBAL read_only = ON")
	unsafe := examineMySQL(t, dsn)
	expect(t, unsafe, Fail, "mysql.durability", "set innodb_flush_log_at_trx_commit=1")
	expect(t, unsafe, Warn, "mysql.connections", "set max_connections")
	expect(t, unsafe, Fail, "mysql.role", "read_only")
}
