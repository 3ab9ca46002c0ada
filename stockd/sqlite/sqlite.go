// Package sqlite keeps the ledger in one SQLite file.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"stockgate/stockd/ledger"
)

const readConnections = 4

//go:embed migrations/*.sql
var migrations embed.FS

// Open opens the file, making it if need be, and migrates it.
func Open(ctx context.Context, path string) (*ledger.DB, error) {
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	address := "file:" + url.PathEscape(path) + "?_pragma=busy_timeout(1000)"
	// A write transaction locks the whole file at once, so no row needs locking.
	writer, err := pool(address+"&_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"+
		"&_pragma=secure_delete(FAST)&_pragma=cache_size(-32000)", 1)
	if err != nil {
		return nil, err
	}
	reader, err := pool(address+"&_pragma=query_only(1)", readConnections)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	db := ledger.NewDB(writer, reader, ledger.Dialect{
		Index:    " INDEXED BY %s",
		AddUnits: " ON CONFLICT (holder) DO UPDATE SET units = units + excluded.units, ceiling = excluded.ceiling",
		Classify: classify,
		Migrate:  migrate,
	})
	if err := db.Migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}

// createPrivate keeps buyers' names from other users. SQLite gives its journal
// the same mode. A file that exists is not opened, because closing it would
// drop this process's locks on it.
func createPrivate(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func pool(address string, size int) (*sql.DB, error) {
	db, err := sql.Open("sqlite", address)
	if err != nil {
		return nil, fmt.Errorf("open SQLite: %w", err)
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db, nil
}

func classify(err error) ledger.Fault {
	refused, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return ledger.Disconnected
	}
	switch refused.Code() & 0xff {
	case codes.SQLITE_CONSTRAINT:
		return ledger.Conflict
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return ledger.LockTimeout
	case codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_CANTOPEN, codes.SQLITE_READONLY, codes.SQLITE_INTERRUPT:
		return ledger.Disconnected
	}
	return ledger.Rejected
}

// migrate tries again while another process is setting up the same file.
func migrate(ctx context.Context, db *sql.DB) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := ledger.ApplyMigrations(ctx, db, goose.DialectSQLite3, migrations)
		if err == nil || classify(err) != ledger.LockTimeout || time.Now().After(deadline) {
			return err
		}
	}
}
