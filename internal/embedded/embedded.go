// Package embedded runs the stores inside the process, for a config that names
// none: miniredis in memory, and SQLite under data_dir.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/redis/go-redis/v9"

	"stockgate/internal/config"
	"stockgate/stockd/ledger"
	"stockgate/stockd/sqlite"
)

const (
	lockFile     = "lock"
	databaseFile = "stockgate.db"
)

// Stores are the embedded Redis and ledger database.
type Stores struct {
	Redis redis.UniversalClient
	DB    *ledger.DB

	memory *memoryRedis
	lock   *flock.Flock
}

// Open takes cfg.DataDir for this process alone. Where cfg has no secret or
// admin token, it is given the ones kept there, which the first call makes.
func Open(ctx context.Context, cfg *config.Common) (_ *Stores, err error) {
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("make data_dir: %w", err)
	}
	lock := flock.New(filepath.Join(cfg.DataDir, lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock data_dir: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another stockgate is using %s; stop it, or give this one its own data_dir "+
			"(gateways share stock through redis and mysql)", cfg.DataDir)
	}
	defer func() {
		if err != nil {
			_ = lock.Unlock()
		}
	}()
	if err := keep(&cfg.Secret, cfg.DataDir, secretFile); err != nil {
		return nil, err
	}
	if err := keep(&cfg.Admin.Token, cfg.DataDir, tokenFile); err != nil {
		return nil, err
	}
	db, err := openDatabase(ctx, filepath.Join(cfg.DataDir, databaseFile))
	if err != nil {
		return nil, err
	}
	memory := startRedis()
	return &Stores{Redis: memory.client, DB: db, memory: memory, lock: lock}, nil
}

// openDatabase makes the file itself, because SQLite would let everyone read
// it. The journal files take their mode from this one.
func openDatabase(ctx context.Context, path string) (*ledger.DB, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	db, err := sqlite.Open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

// Close closes the stores and frees data_dir.
func (s *Stores) Close() error {
	return errors.Join(s.memory.close(), s.DB.Close(), s.lock.Unlock())
}
