-- Shared by the scripts of the stock view, which all take these keys:
-- KEYS[1] hash: available, floor, version, checked (when the ledger last spoke)
--         and claimed (the sum of the claims, so that nobody has to add them up)
-- KEYS[2] hash: buyer -> "quantity reservation-id"
-- KEYS[3] sorted set: buyer by the claim's deadline
local level, claims, deadlines = KEYS[1], KEYS[2], KEYS[3]

local function read_claim(claim)
  local quantity, id = string.match(claim or '0 ', '^(%d+) (.*)$')
  return tonumber(quantity), id
end

-- An eviction can take one of the keys and leave the sum wrong. It then starts
-- again from nothing, so that no unit stays claimed for good.
local function recount(claimed)
  if claimed > 0 and redis.call('EXISTS', claims, deadlines) == 2 then
    return claimed
  end
  redis.call('DEL', claims, deadlines)
  redis.call('HDEL', level, 'claimed')
  return 0
end

-- Removes the claims of distinct buyers, and returns the units still claimed.
local function drop_claims(buyers)
  local units = 0
  for _, claim in ipairs(redis.call('HMGET', claims, unpack(buyers))) do
    units = units + read_claim(claim)
  end
  redis.call('HDEL', claims, unpack(buyers))
  redis.call('ZREM', deadlines, unpack(buyers))
  return recount(redis.call('HINCRBY', level, 'claimed', digits(0 - units)))
end

-- Removes a bounded number of lapsed claims, so that no call runs long, and
-- returns the units still claimed.
local function sweep_claims(now, claimed)
  local lapsed = redis.call('ZRANGEBYSCORE', deadlines, '-inf', digits(now), 'LIMIT', 0, 256)
  if #lapsed > 0 then
    return drop_claims(lapsed)
  end
  return recount(claimed)
end

