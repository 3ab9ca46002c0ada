-- The tables of stockd/mysql/migrations, which explains their columns. Each
-- statement can be repeated, because two processes may start together.

-- +goose Up
CREATE TABLE IF NOT EXISTS catalog (id INTEGER PRIMARY KEY, epoch INTEGER, edition INTEGER, rounds INTEGER) STRICT;
INSERT OR IGNORE INTO catalog VALUES (1, random() & 0xffffffffffff, 0, 0);

CREATE TABLE IF NOT EXISTS skus (
  name TEXT PRIMARY KEY, version INTEGER, total INTEGER, available INTEGER, held INTEGER, sold INTEGER,
  archived INTEGER, joined INTEGER, activity INTEGER, edition INTEGER, sale TEXT, settings TEXT,
  CONSTRAINT never_oversold CHECK (available >= 0 AND held >= 0 AND sold >= 0 AND total = available + held + sold)
) STRICT, WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_activity ON skus (activity);
CREATE INDEX IF NOT EXISTS by_edition ON skus (edition);
CREATE INDEX IF NOT EXISTS by_sale ON skus (sale);

CREATE TABLE IF NOT EXISTS aliases (name TEXT PRIMARY KEY, sku TEXT) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sales (name TEXT PRIMARY KEY, offer TEXT) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS additions (id TEXT PRIMARY KEY, sku TEXT, quantity INTEGER) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS reservations (
  id TEXT PRIMARY KEY, revision INTEGER DEFAULT 1, stage INTEGER DEFAULT 1, due_at INTEGER,
  sku_hash INTEGER, owner_hash INTEGER, repeat_hash INTEGER, buyer TEXT, items TEXT,
  expires_at INTEGER, created_at INTEGER, updated_at INTEGER, events INTEGER DEFAULT 1,
  attempt_id TEXT DEFAULT '', order_id TEXT DEFAULT '', reason TEXT DEFAULT '', details TEXT
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX IF NOT EXISTS by_owner ON reservations (owner_hash, repeat_hash);
CREATE INDEX IF NOT EXISTS by_stage ON reservations (stage, due_at);
CREATE INDEX IF NOT EXISTS by_sku ON reservations (sku_hash);

CREATE TABLE IF NOT EXISTS tags (tag INTEGER, id TEXT, PRIMARY KEY (tag, id)) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdings (
  holder TEXT PRIMARY KEY, units INTEGER DEFAULT 1, ceiling INTEGER DEFAULT 1,
  CONSTRAINT nobody_added_meanwhile CHECK (units <= ceiling)
) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS outbox (
  id TEXT PRIMARY KEY, status INTEGER DEFAULT 1, due_at INTEGER, failures INTEGER DEFAULT 0,
  last_error TEXT DEFAULT '', event TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_status ON outbox (status, due_at);

CREATE TABLE IF NOT EXISTS outbox_turn (id INTEGER PRIMARY KEY) STRICT;
INSERT OR IGNORE INTO outbox_turn VALUES (1);

CREATE TABLE IF NOT EXISTS cart_locks (cart TEXT, owner TEXT, lapses_at INTEGER, PRIMARY KEY (cart, owner)) STRICT, WITHOUT ROWID;
