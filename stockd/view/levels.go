package view

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"stockgate/stockd/stock"
)

// Level is what the view holds of one SKU.
type Level struct {
	SKU       string
	Version   int64 `redis:"version"`
	Available int64 `redis:"available"`
	Floor     int64 `redis:"floor"`
}

// LevelOf is what the view should hold of a SKU.
func LevelOf(sku stock.SKU) Level {
	return Level{SKU: sku.SKU, Version: sku.Version, Available: sku.Available, Floor: sku.Floor}
}

// Levels reads the view. SKUs that it does not have are left out.
func (v *View) Levels(ctx context.Context, names []string) (map[string]Level, error) {
	levels := make(map[string]Level, len(names))
	for chunk := range slices.Chunk(names, perCall) {
		replies := make([]*redis.SliceCmd, len(chunk))
		_, err := v.client.Pipelined(ctx, func(pipeline redis.Pipeliner) error {
			for i, name := range chunk {
				replies[i] = pipeline.HMGet(ctx, levelKey(name), "version", "available", "floor")
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("read the stock view: %w", err)
		}
		for i, reply := range replies {
			if reply.Val()[0] == nil {
				continue
			}
			level := Level{SKU: chunk[i]}
			if err := reply.Scan(&level); err != nil {
				return nil, fmt.Errorf("read the stock view of %q: %w", level.SKU, err)
			}
			levels[level.SKU] = level
		}
	}
	return levels, nil
}

// Forget drops SKUs from the view, so that an older version can be published.
func (v *View) Forget(ctx context.Context, names []string) error {
	_, err := v.client.Pipelined(ctx, func(pipeline redis.Pipeliner) error {
		for _, name := range names {
			pipeline.Del(ctx, keys(name)...)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("clear the stock view: %w", err)
	}
	return nil
}
