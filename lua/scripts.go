// Package lua holds the Redis scripts. Each takes every key that it touches as
// an argument, all under one hash tag, and is safe to run twice.
package lua

import (
	"embed"
	"net/url"

	"github.com/redis/go-redis/v9"
)

//go:embed *.lua
var files embed.FS

// The scripts. Each file opens with its inputs and results.
var (
	Claim    = script("clock.lua", "claims.lua", "claim.lua")
	Abandon  = script("clock.lua", "claims.lua", "abandon.lua")
	Publish  = script("clock.lua", "claims.lua", "publish.lua")
	Level    = script("level.lua")
	Lock     = script("clock.lua", "lock.lua")
	Admit    = script("clock.lua", "queue.lua", "admit.lua")
	Settle   = script("clock.lua", "queue.lua", "settle.lua")
	Lists    = script("clock.lua", "lists.lua")
	Accounts = script("clock.lua", "accounts.lua")
	Spend    = script("spend.lua")
	Ticket   = script("clock.lua", "ticket.lua")

	RoomAdvance = script("clock.lua", "room.lua", "room_advance.lua")
	RoomUse     = script("clock.lua", "room.lua", "room_use.lua")
	RoomUsed    = script("room.lua", "room_used.lua")
	RoomClear   = script("room.lua", "room_clear.lua")
)

// script joins files, because Redis scripts cannot call each other.
func script(names ...string) *redis.Script {
	var source []byte
	for _, name := range names {
		text, err := files.ReadFile(name)
		if err != nil {
			panic(err)
		}
		source = append(source, text...)
	}
	return redis.NewScript(string(source))
}

// SKUKey starts the keys of one SKU. The name is escaped, so that no SKU can
// close the hash tag or spell another's key.
func SKUKey(sku string) string { return "stockgate:{" + url.QueryEscape(sku) + "}:" }
