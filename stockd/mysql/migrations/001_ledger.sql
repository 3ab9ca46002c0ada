-- Text is VARBINARY, so that it is compared byte for byte. Times are Unix
-- microseconds. MySQL cannot roll back DDL, so each statement can be repeated.

-- +goose NO TRANSACTION
-- +goose Up

-- One row. Every edit of SKUs or sales locks it first.
CREATE TABLE IF NOT EXISTS catalog (
  id      TINYINT NOT NULL PRIMARY KEY,
  epoch   BIGINT NOT NULL, -- tells this database from any other
  edition BIGINT NOT NULL, -- rises with every change of terms
  rounds  BIGINT NOT NULL  -- the latest round of buyer limits
) ENGINE = InnoDB;
INSERT INTO catalog VALUES (1, FLOOR(RAND() * 1e15), 0, 0) ON DUPLICATE KEY UPDATE id = id;

CREATE TABLE IF NOT EXISTS skus (
  name      VARBINARY(128) NOT NULL PRIMARY KEY,
  version   BIGINT NOT NULL,
  total     BIGINT NOT NULL,
  available BIGINT NOT NULL,
  held      BIGINT NOT NULL,
  sold      BIGINT NOT NULL,
  archived  BIGINT NOT NULL, -- the part of sold whose reservations were pruned
  joined    BIGINT NOT NULL, -- the version at which a holder last joined
  activity  BIGINT NOT NULL, -- ranks the SKUs that are worth republishing
  edition   BIGINT NOT NULL, -- the catalog's, when the terms last changed
  sale      VARBINARY(128) NOT NULL,
  settings  MEDIUMBLOB NOT NULL,
  KEY by_activity (activity),
  KEY by_edition (edition),
  KEY by_sale (sale),
  CONSTRAINT never_oversold CHECK (available >= 0 AND held >= 0 AND sold >= 0 AND total = available + held + sold)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS aliases (
  name VARBINARY(128) NOT NULL PRIMARY KEY,
  sku  VARBINARY(128) NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS sales (
  name  VARBINARY(128) NOT NULL PRIMARY KEY,
  offer VARBINARY(255) NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS additions (
  id       VARBINARY(64) NOT NULL PRIMARY KEY,
  sku      VARBINARY(128) NOT NULL,
  quantity BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS reservations (
  id          VARBINARY(64) NOT NULL PRIMARY KEY,
  revision    INT NOT NULL DEFAULT 1,
  stage       TINYINT NOT NULL DEFAULT 1, -- 1 held, 2 at the shop, 3 ordered, 4 needs a refund, 5 sold, 6 released
  due_at      BIGINT NOT NULL,  -- the expiry, the attempt's deadline, or when it finished
  sku_hash    INT NOT NULL,     -- of the first line's SKU
  owner_hash  INT NOT NULL,     -- of the cart, or else the buyer
  repeat_hash BIGINT,           -- of the cart, or else the buyer and key
  buyer       VARBINARY(255) NOT NULL,
  items       BLOB NOT NULL,    -- a line each: SKU, sale, quantity, round, refunded, restocked
  expires_at  BIGINT NOT NULL,
  created_at  BIGINT NOT NULL,
  updated_at  BIGINT,           -- NULL until it changes
  events      INT NOT NULL DEFAULT 1,
  attempt_id  VARBINARY(64) NOT NULL DEFAULT '',
  order_id    VARBINARY(255) NOT NULL DEFAULT '',
  reason      VARBINARY(255) NOT NULL DEFAULT '',
  details     LONGBLOB,         -- JSON: key, cart, caps and refunds
  UNIQUE KEY by_owner (owner_hash, repeat_hash),
  KEY by_stage (stage, due_at),
  KEY by_sku (sku_hash)
) ENGINE = InnoDB;

-- An index for what most reservations lack: an order id, a second SKU, a cart's buyer.
CREATE TABLE IF NOT EXISTS tags (
  tag BIGINT NOT NULL,
  id  VARBINARY(64) NOT NULL,
  PRIMARY KEY (tag, id)
) ENGINE = InnoDB;

-- The units of each buyer or cap in each round. A writer sets ceiling to the
-- figure that it expects, so the check fails if another has added meanwhile.
CREATE TABLE IF NOT EXISTS holdings (
  holder  VARBINARY(280) NOT NULL PRIMARY KEY,
  units   BIGINT NOT NULL DEFAULT 1,
  ceiling BIGINT DEFAULT 1,
  CONSTRAINT nobody_added_meanwhile CHECK (units <= ceiling)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS outbox (
  id         VARBINARY(80) NOT NULL PRIMARY KEY,
  status     TINYINT NOT NULL DEFAULT 1, -- 1 ready, 2 behind an earlier event, 3 dead
  due_at     BIGINT NOT NULL,
  failures   INT NOT NULL DEFAULT 0,
  last_error VARBINARY(1024) NOT NULL DEFAULT '',
  event      MEDIUMBLOB NOT NULL,
  KEY by_status (status, due_at)
) ENGINE = InnoDB;

-- One row. Relays lock it to take turns.
CREATE TABLE IF NOT EXISTS outbox_turn (
  id TINYINT NOT NULL PRIMARY KEY
) ENGINE = InnoDB;
INSERT INTO outbox_turn VALUES (1) ON DUPLICATE KEY UPDATE id = id;

-- A row for each request that has, or is asking for, sole use of a cart.
CREATE TABLE IF NOT EXISTS cart_locks (
  cart      VARBINARY(255) NOT NULL,
  owner     VARBINARY(64) NOT NULL,
  lapses_at BIGINT NOT NULL,
  PRIMARY KEY (cart, owner)
) ENGINE = InnoDB;
