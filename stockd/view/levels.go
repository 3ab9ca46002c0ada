package view

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"stockgate/lua"
	"stockgate/stockd/stock"
)

// Level is what the view holds of one SKU.
type Level struct {
	SKU                       string
	Version, Available, Floor int64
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
			if level, known := parseLevel(chunk[i], reply.Val()); known {
				levels[level.SKU] = level
			}
		}
	}
	return levels, nil
}

// Level is Levels for one SKU and a buyer who is waiting.
func (v *View) Level(ctx context.Context, sku string) (level Level, known bool, err error) {
	fields, err := lua.Level.Run(ctx, v.pipe, []string{levelKey(sku)}, "version", "available", "floor").Slice()
	if err != nil {
		return Level{}, false, fmt.Errorf("read the stock view: %w", err)
	}
	level, known = parseLevel(sku, fields)
	return level, known, nil
}

// parseLevel takes a damaged key for a missing one, which the next pass repairs.
func parseLevel(sku string, fields []any) (level Level, known bool) {
	level.SKU = sku
	for i, number := range []*int64{&level.Version, &level.Available, &level.Floor} {
		text, _ := fields[i].(string)
		var err error
		if *number, err = strconv.ParseInt(text, 10, 64); err != nil {
			return Level{}, false
		}
	}
	return level, true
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
