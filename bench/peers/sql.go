package peers

import (
	"database/sql"
	"errors"
	"fmt"

	_ "github.com/go-sql-driver/mysql" // The driver behind sql.Open.
	"github.com/valyala/fasthttp"
)

// connections is the size of the pool. More only lengthen the row's lock queue.
const connections = 50

const reservationTable = `CREATE TABLE reservations (
	id BIGINT AUTO_INCREMENT PRIMARY KEY,
	sku VARBINARY(64) NOT NULL,
	buyer VARBINARY(64) NOT NULL,
	UNIQUE KEY one_per_buyer (sku, buyer))`

// Both layouts hold SKU 1001.
var (
	stockTable = []string{
		`CREATE TABLE stock (sku VARBINARY(64) PRIMARY KEY, available BIGINT NOT NULL)`,
		`INSERT INTO stock VALUES ('1001', 100000000)`,
	}
	unitTable = []string{
		`CREATE TABLE units (sku VARBINARY(64), id BIGINT, PRIMARY KEY (sku, id))`,
		`INSERT INTO units WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 499)
			SELECT '1001', high.i * 500 + low.i FROM n AS high, n AS low`,
	}
)

// takeFunc takes one unit of a SKU, or returns sql.ErrNoRows when none is left.
type takeFunc func(tx *sql.Tx, sku []byte) error

// reserve answers each request with a transaction of its own.
func reserve(dsn string, layout []string, take takeFunc) (fasthttp.RequestHandler, error) {
	// Interpolation saves two round trips a statement, and READ COMMITTED the gap locks.
	db, err := sql.Open("mysql", dsn+"?interpolateParams=true&transaction_isolation=%27READ-COMMITTED%27")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	for _, statement := range append(layout, reservationTable) {
		if _, err := db.Exec(statement); err != nil {
			return nil, err
		}
	}
	return func(ctx *fasthttp.RequestCtx) {
		id, err := transact(db, take, ctx.QueryArgs().Peek("sku"), ctx.Request.Header.Peek("X-User"))
		switch {
		case errors.Is(err, sql.ErrNoRows):
			refuse(ctx)
		case err != nil:
			ctx.Error(err.Error(), fasthttp.StatusInternalServerError)
		default:
			ctx.SetStatusCode(fasthttp.StatusCreated)
			fmt.Fprintf(ctx, `{"id":%d}`, id)
		}
	}, nil
}

func transact(db *sql.DB, take takeFunc, sku, buyer []byte) (id int64, err error) {
	tx, err := db.Begin()
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }() // It has no effect after the commit.

	// The insert goes first, so that the contended lock is held for less time.
	inserted, err := tx.Exec(`INSERT INTO reservations (sku, buyer) VALUES (?, ?)`, sku, buyer)
	if err != nil {
		return 0, err
	}
	if err := take(tx, sku); err != nil {
		return 0, err
	}
	if err := tx.Commit(); err != nil {
		return 0, err
	}
	return inserted.LastInsertId()
}

func takeFromStockRow(tx *sql.Tx, sku []byte) error {
	var available int64
	if err := tx.QueryRow(`SELECT available FROM stock WHERE sku = ? AND available > 0 FOR UPDATE`, sku).Scan(&available); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE stock SET available = ? WHERE sku = ?`, available-1, sku)
	return err
}

func takeUnitRow(tx *sql.Tx, sku []byte) error {
	var unit int64
	if err := tx.QueryRow(`SELECT id FROM units WHERE sku = ? LIMIT 1 FOR UPDATE SKIP LOCKED`, sku).Scan(&unit); err != nil {
		return err
	}
	_, err := tx.Exec(`DELETE FROM units WHERE sku = ? AND id = ?`, sku, unit)
	return err
}
