-- Shared by the queue's scripts. All its keys have one hash tag, so a whole
-- cart is admitted or refused in one step.
-- KEYS[1] stream: the requests that the ledger has not decided
-- KEYS[2] hash: what those requests take, by SKU and by buyer, and their ids by
--         fingerprint. It means nothing once the stream is empty
-- KEYS[3] hash: SKU -> "version units-on-sale time"
-- A ticket is a string: "queued <stream id>", or the decision as JSON.
local stream, taken, levels = KEYS[1], KEYS[2], KEYS[3]

local function read_level(sku)
  local version, on_sale, at = string.match(redis.call('HGET', levels, sku) or '-1 0 0', '^(%S+) (%S+) (%S+)$')
  return {version = tonumber(version), on_sale = tonumber(on_sale), at = tonumber(at)}
end

local function write_level(sku, level, now)
  redis.call('HSET', levels, sku, digits(level.version) .. ' ' .. digits(level.on_sale) .. ' ' .. digits(now))
end

-- The higher version wins, but only against a recent one: a database that was
-- restored has lower versions for good.
local function supersedes(level, stored, now)
  return level.version >= stored.version or now - stored.at > 10000
end

