package doctor

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"stockgate/stockd/ledger"
	"stockgate/stockd/mysql"
)

func (r *report) mysql(ctx context.Context, dsn string) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	db, err := sql.Open("mysql", dsn)
	if err == nil {
		defer func() { _ = db.Close() }()
		err = r.mysqlServer(ctx, db)
	}
	if err != nil {
		r.add(Fail, "mysql.connect", "check that the server is running, and the address, password and database in mysql", "%v", err)
	}
}

func (r *report) mysqlServer(ctx context.Context, db *sql.DB) error {
	server := map[string]string{}
	for _, statement := range []string{"SHOW GLOBAL VARIABLES", "SHOW GLOBAL STATUS LIKE 'Threads_connected'"} {
		rows, err := query(ctx, db, statement)
		if err != nil {
			return err
		}
		for _, row := range rows {
			server[row["Variable_name"]] = row["Value"]
		}
	}
	r.ok("mysql.connect", "version %s answers", server["version"])
	if server["read_only"] != "OFF" {
		r.add(Fail, "mysql.role", "point mysql at the primary", "read_only is on, so nothing can be reserved")
	} else {
		r.ok("mysql.role", "it takes writes")
	}
	r.durability(server)
	r.connections(server)

	var micros int64
	asked := time.Now()
	if err := db.QueryRowContext(ctx, "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))").Scan(&micros); err != nil {
		return err
	}
	r.clock("mysql.clock", time.UnixMicro(micros), asked)

	complete, err := r.tables(ctx, db)
	if err != nil {
		return err
	}
	if complete {
		r.plans(ctx, db)
	}
	r.deadlock(ctx, db)
	return nil
}

func (r *report) durability(server map[string]string) {
	const check = "mysql.durability"
	before := len(*r)
	if flush := server["innodb_flush_log_at_trx_commit"]; flush == "0" || flush == "2" {
		r.add(Fail, check, "set innodb_flush_log_at_trx_commit=1",
			"innodb_flush_log_at_trx_commit is %s, so a crash can forget purchases and sell their units again", flush)
	}
	if server["log_bin"] == "ON" && server["sync_binlog"] != "1" {
		r.add(Warn, check, "set sync_binlog=1",
			"sync_binlog is %s, so after a crash a replica can lack purchases that buyers were promised", server["sync_binlog"])
	}
	if server["innodb_doublewrite"] == "OFF" {
		r.add(Warn, check, "set innodb_doublewrite=ON, unless the disk writes whole pages atomically",
			"innodb_doublewrite is off, so a power cut can corrupt a page")
	}
	if len(*r) == before {
		r.ok(check, "every commit is on disk before it is answered")
	}
}

func (r *report) connections(server map[string]string) {
	const check = "mysql.connections"
	limit, used := leadingNumber(server["max_connections"]), leadingNumber(server["Threads_connected"])
	if limit-used < mysql.MaxConnections {
		r.add(Warn, check, fmt.Sprintf("set max_connections to at least %d", used+2*mysql.MaxConnections),
			"%d of %d connections are in use, and each ledger process opens up to %d in a sale", used, limit, mysql.MaxConnections)
		return
	}
	r.ok(check, "%d of %d connections are in use; each ledger process opens up to %d", used, limit, mysql.MaxConnections)
}

// tables reports whether every table of the ledger is there.
func (r *report) tables(ctx context.Context, db *sql.DB) (bool, error) {
	const check = "mysql.tables"
	rows, err := query(ctx, db, "SELECT table_name AS name, engine AS engine FROM information_schema.tables WHERE table_schema = DATABASE()")
	if err != nil {
		return false, err
	}
	before, missing := len(*r), slices.Clone(ledger.Tables())
	for _, row := range rows {
		at := slices.Index(missing, row["name"])
		if at < 0 {
			continue
		}
		missing = slices.Delete(missing, at, at+1)
		if row["engine"] != "InnoDB" {
			r.add(Fail, check, "ALTER TABLE "+row["name"]+" ENGINE=InnoDB", "%s uses %s, which has no transactions or row locks", row["name"], row["engine"])
		}
	}
	if len(missing) > 0 {
		r.add(Warn, check, "start stockgate serve or stockd, which makes them, and run doctor again",
			"these tables are missing, so no query plan was checked: %s", strings.Join(missing, ", "))
	}
	if len(*r) == before {
		r.ok(check, "all %d tables use InnoDB", len(ledger.Tables()))
	}
	return len(missing) == 0, nil
}

func (r *report) plans(ctx context.Context, db *sql.DB) {
	const check = "mysql.locks"
	before, statements := len(*r), ledger.LockingStatements()
	for _, statement := range statements {
		steps, err := query(ctx, db, "EXPLAIN FORMAT=TRADITIONAL "+statement)
		if err != nil {
			r.add(Fail, check, "restore the primary key of the table, or grant this user SELECT and UPDATE on it",
				"cannot explain %s: %v", statement, err)
		}
		for _, step := range steps {
			// With no access type, the server has found by key that there is no such row.
			if step["type"] != "" && (step["key"] != "PRIMARY" || step["type"] == "index") {
				r.add(Fail, check, "restore the primary key of "+step["table"]+", then run ANALYZE TABLE on it",
					"this statement does not find its rows by primary key, so it locks other buyers' rows too: %s", statement)
			}
		}
	}
	if len(*r) == before {
		r.ok(check, "all %d locking statements find their rows by primary key", len(statements))
	}
}

// query reads rows by column name, since MySQL and MariaDB differ in their columns.
func query(ctx context.Context, db *sql.DB, statement string) ([]map[string]string, error) {
	rows, err := db.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var all []map[string]string
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make(map[string]string, len(columns))
		for i, column := range columns {
			row[column] = values[i].String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
