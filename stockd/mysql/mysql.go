// Package mysql keeps the ledger in MySQL or MariaDB.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/pressly/goose/v3"

	"stockgate/stockd/ledger"
)

// MaxConnections is the most connections that one process opens.
const MaxConnections = commitConnections + readConnections

// Commits have a pool of their own, so that no report can hold up a sale.
const (
	commitConnections = 24
	readConnections   = 8
)

//go:embed migrations/*.sql
var migrations embed.FS

// sessionSetup runs on each new connection. Short lock waits keep a stuck row
// from holding a queue. The idle timeout frees the locks of a process that has
// frozen in mid-transaction. Every statement names its index, so the
// optimizer need not probe each key.
var sessionSetup = []string{
	"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	"SET SESSION autocommit = 1, innodb_lock_wait_timeout = 1, wait_timeout = 30, eq_range_index_dive_limit = 1," +
		" sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
}

// Open connects and migrates.
func Open(ctx context.Context, dsn string) (*ledger.DB, error) {
	db, err := Connect(dsn)
	if err != nil {
		return nil, err
	}
	if err := db.Migrate(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Connect checks the DSN and prepares the connections. It does no I/O.
func Connect(dsn string) (*ledger.DB, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil || config.DBName == "" {
		// The driver's message may quote a part of the password.
		return nil, errors.New("the MySQL address must look like user:password@tcp(host:3306)/database")
	}
	config.InterpolateParams, config.RejectReadOnly = true, true
	config.ClientFoundRows, config.MultiStatements = false, false
	config.Timeout = cmp.Or(config.Timeout, 2*time.Second)
	config.ReadTimeout = cmp.Or(config.ReadTimeout, 2*time.Minute)
	config.WriteTimeout = cmp.Or(config.WriteTimeout, 30*time.Second)
	config.Logger = &mysql.NopLogger{}
	if err := config.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return nil, fmt.Errorf("set up the MySQL driver: %w", err)
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("set up the MySQL driver: %w", err)
	}
	return ledger.NewDB(pool(connector, commitConnections), pool(connector, readConnections), ledger.Dialect{
		ForUpdate:  " FOR UPDATE",
		SkipLocked: " FOR UPDATE SKIP LOCKED",
		Primary:    " FORCE INDEX (PRIMARY)",
		Index:      " FORCE INDEX (%s)",
		AddUnits:   " ON DUPLICATE KEY UPDATE units = units + VALUES(units), ceiling = VALUES(ceiling)",
		Classify:   classify,
		Migrate:    migrate,
	}), nil
}

func pool(connector driver.Connector, size int) *sql.DB {
	db := sql.OpenDB(sessionConnector{connector})
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(10 * time.Second)
	db.SetConnMaxLifetime(5 * time.Minute)
	return db
}

type sessionConnector struct{ driver.Connector }

func (c sessionConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	for _, statement := range sessionSetup {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

func classify(err error) ledger.Fault {
	refused, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return ledger.Disconnected
	}
	switch refused.Number {
	case 1062, 3819, 4025, 1020: // a duplicate key, a check (MySQL, MariaDB), a changed record
		return ledger.Conflict
	case 1213:
		return ledger.Deadlock
	case 1205:
		return ledger.LockTimeout
	case 1040, 1203, 1226, // too many connections
		1044, 1045, 1049, 1146, // no access, no database, not migrated yet
		1053, 1317, 1927, 4031, // shutting down, interrupted, killed, idle
		1290, 1792, 1836: // read-only
		return ledger.Disconnected
	}
	return ledger.Rejected
}

// migrate holds a named lock, which the server frees if this process dies.
func migrate(ctx context.Context, db *sql.DB) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	// Ending the session frees the lock whatever state it is in.
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }()
	if _, err := conn.ExecContext(ctx, "SET SESSION wait_timeout = 86400"); err != nil {
		return err
	}
	var locked sql.NullBool
	err = conn.QueryRowContext(ctx, "SELECT GET_LOCK(CONCAT('stockgate.', CRC32(DATABASE())), 60)").Scan(&locked)
	if err != nil {
		return err
	}
	if !locked.Bool {
		return errors.New("another process has been migrating this database for a minute")
	}
	return ledger.ApplyMigrations(ctx, db, goose.DialectMySQL, migrations)
}
