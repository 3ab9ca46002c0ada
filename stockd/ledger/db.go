package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// Fault is what kind of failure a database reported.
type Fault int

// The kinds of fault. The first three pass if the transaction is run again.
const (
	Conflict Fault = iota // another transaction wrote first
	Deadlock
	LockTimeout
	Disconnected // the database cannot be used at all
	Rejected     // the database refuses this statement
)

// Dialect is all that differs between databases.
type Dialect struct {
	// ForUpdate and SkipLocked end a SELECT that locks rows.
	ForUpdate, SkipLocked string
	// Primary and Index follow a table's name, to fix the index that is used.
	// Index has a %s for the name.
	Primary, Index string
	// AddUnits ends an INSERT into holdings, so that it adds to existing rows.
	AddUnits string
	Classify func(error) Fault
	// Migrate must be safe when several processes call it at once.
	Migrate func(context.Context, *sql.DB) error
}

// DB is a database for the ledger.
type DB struct {
	writer, reader *sql.DB
	dialect        Dialect
}

// NewDB joins a pool for transactions that write and a pool for reads.
func NewDB(writer, reader *sql.DB, dialect Dialect) *DB {
	return &DB{writer: writer, reader: reader, dialect: dialect}
}

// Migrate brings the tables up to date.
func (db *DB) Migrate(ctx context.Context) error {
	if err := db.dialect.Migrate(ctx, db.writer); err != nil {
		return fmt.Errorf("migrate the ledger: %w", err)
	}
	return nil
}

// SQL is the pool for reads.
func (db *DB) SQL() *sql.DB { return db.reader }

// Close closes the connections.
func (db *DB) Close() error { return errors.Join(db.reader.Close(), db.writer.Close()) }

const migrationsTable = "ledger_migrations"

// ApplyMigrations runs the numbered files of the folder "migrations" that have
// not run yet.
func ApplyMigrations(ctx context.Context, db *sql.DB, dialect goose.Dialect, files fs.FS) error {
	folder, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, folder, goose.WithTableName(migrationsTable))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err == nil && current > known {
		return fmt.Errorf("its tables are at version %d, and this program knows only %d: upgrade the program", current, known)
	}
	return err
}

// Tables lists the ledger's tables.
func Tables() []string {
	return []string{
		"additions", "aliases", "cart_locks", "catalog", "holdings", "outbox", "outbox_turn", "reservations", "sales", "skus", "tags",
	}
}

// LockingStatements returns a sample of each MySQL statement that locks rows
// during a sale, ready for EXPLAIN. Each must use the primary key.
func LockingStatements() []string {
	return []string{
		"SELECT " + skuColumns + " FROM skus FORCE INDEX (PRIMARY) WHERE name IN ('a', 'b') FOR UPDATE",
		"UPDATE skus FORCE INDEX (PRIMARY) SET version = version + 1 WHERE name IN ('a', 'b') AND version = 1",
		"UPDATE reservations FORCE INDEX (PRIMARY) SET revision = revision + 1 WHERE id IN ('a', 'b') AND revision = 1",
	}
}
