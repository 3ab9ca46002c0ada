package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"stockgate/stockd/stock"
)

// A statement stays within these sizes, far below what any server accepts.
const (
	maxRows           = 500
	maxStatementBytes = 1 << 20
)

// errStale means that a guarded UPDATE found a row changed since it was read.
var errStale = errors.New("a row changed after it was read")

// sqlError marks an error as the database's, for Dialect.Classify.
type sqlError struct {
	error
	// committing means that the transaction may or may not have been kept.
	committing bool
}

func (e sqlError) Unwrap() error { return e.error }

func fromSQL(err error) error {
	if err == nil {
		return nil
	}
	return sqlError{error: err}
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// session runs statements in one transaction, or on the pool for reads.
type session struct {
	ctx context.Context
	on  querier
	*Dialect
}

func (db *DB) read(ctx context.Context) session { return session{ctx, db.reader, &db.dialect} }

// transact commits what work wrote, unless it fails.
func (db *DB) transact(ctx context.Context, pool *sql.DB, options *sql.TxOptions, work func(session) error) error {
	tx, err := pool.BeginTx(ctx, options)
	if err != nil {
		return fromSQL(err)
	}
	if err := work(session{ctx, tx, &db.dialect}); err != nil {
		_ = within(ctx, tx.Rollback) // if this fails the connection is dropped, which rolls back too
		return err
	}
	if err := within(ctx, tx.Commit); err != nil {
		return sqlError{error: err, committing: true}
	}
	return nil
}

// within stops waiting for the end of a transaction when ctx ends. The driver
// does not, so a server that has vanished would hold up a whole lane.
func within(ctx context.Context, end func() error) error {
	ended := make(chan error, 1)
	go func() { ended <- end() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// classify names a failure and counts it.
func (l *Ledger) classify(err error) (fault Fault, uncertain bool) {
	fault = Rejected
	if failed, ok := errors.AsType[sqlError](err); ok {
		fault = l.db.dialect.Classify(failed.error)
		uncertain = failed.committing && fault >= Disconnected
	} else if errors.Is(err, errStale) {
		fault = Conflict
	}
	switch {
	case uncertain:
		l.counts.uncertainCommits.Add(1)
	case fault == Conflict:
		l.counts.conflicts.Add(1)
	case fault == Deadlock:
		l.counts.deadlocks.Add(1)
	case fault == LockTimeout:
		l.counts.lockTimeouts.Add(1)
	}
	return fault, uncertain
}

// explain gives a caller the error that says what is known to have happened.
func (l *Ledger) explain(err error) error {
	failed, ok := errors.AsType[sqlError](err)
	if !ok || failed.committing || l.db.dialect.Classify(failed.error) != Disconnected {
		return err
	}
	return fmt.Errorf("%w: %w", stock.ErrUnreachable, err)
}

// write runs a transaction outside the group commit, again and again while it
// only collides with others.
func (l *Ledger) write(ctx context.Context, work func(session) error) error {
	deadline := time.Now().Add(l.options.MaxWait)
	for try := 0; ; try++ {
		err := l.db.transact(ctx, l.db.writer, nil, work)
		if err == nil {
			return nil
		}
		if fault, _ := l.classify(err); fault >= Disconnected {
			return l.explain(err)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: %w", stock.ErrBusy, err)
		}
		backOff(try)
	}
}

func backOff(try int) { time.Sleep(rand.N(time.Millisecond << min(try, 5))) }

func (s session) using(index string) string { return fmt.Sprintf(s.Index, index) }

// exec returns the number of rows that changed.
func (s session) exec(query string, args ...any) (int64, error) {
	result, err := s.on.ExecContext(s.ctx, query, args...)
	if err != nil {
		return 0, fromSQL(err)
	}
	changed, err := result.RowsAffected()
	return changed, fromSQL(err)
}

// scanner takes one row after another: into the fields, then through use.
type scanner struct {
	fields []any
	use    func() error
}

func scan(use func(), fields ...any) scanner {
	return scanner{fields, func() error { use(); return nil }}
}

// into scans a query of one row.
func into(fields ...any) scanner { return scan(func() {}, fields...) }

// collect scans a query of one column.
func collect[T string | int64](list *[]T) scanner {
	var value T
	return scan(func() { *list = append(*list, value) }, &value)
}

func (s session) query(each scanner, query string, args ...any) error {
	rows, err := s.on.QueryContext(s.ctx, query, args...)
	if err != nil {
		return fromSQL(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(each.fields...); err != nil {
			return fromSQL(err)
		}
		if err := each.use(); err != nil {
			return err
		}
	}
	return fromSQL(rows.Err())
}

// list is the place in a statement that takes any number of keys.
const list = "(?...)"

// inChunks runs a statement for each chunk of the keys. Other arguments come
// before the list.
func inChunks[K string | int64](query string, keys []K, args []any, run func(query string, args ...any) error) error {
	for chunk := range slices.Chunk(keys, maxRows) {
		all := append(make([]any, 0, len(args)+len(chunk)), args...)
		for _, key := range chunk {
			all = append(all, key)
		}
		if err := run(strings.Replace(query, list, marks(len(chunk)), 1), all...); err != nil {
			return err
		}
	}
	return nil
}

func queryIn[K string | int64](s session, each scanner, query string, keys []K, args ...any) error {
	return inChunks(query, keys, args, func(query string, args ...any) error { return s.query(each, query, args...) })
}

func (s session) execIn(query string, keys []string, args ...any) (total int64, err error) {
	err = inChunks(query, keys, args, func(query string, args ...any) error {
		changed, err := s.exec(query, args...)
		total += changed
		return err
	})
	return total, err
}

func marks(n int) string { return "(" + repeated("?", ",", n) + ")" }

func repeated(part, separator string, n int) string {
	return part + strings.Repeat(separator+part, n-1)
}
