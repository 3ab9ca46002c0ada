-- The pre-check: sets units aside for a buyer while the ledger decides.
-- ARGV: buyer, reservation id, quantity, the claim's life (ms), and how long
--       a refusal is trusted (ms).
-- Returns {status, version, units left unclaimed}. It never changes `available`.
local buyer, id, wanted = ARGV[1], ARGV[2], tonumber(ARGV[3])
local life, trusted = tonumber(ARGV[4]), tonumber(ARGV[5])

local stock = redis.call('HMGET', level, 'version', 'available', 'floor', 'checked', 'claimed')
if not stock[1] then
  return {'unknown', 0, 0}
end
local version, available = tonumber(stock[1]), tonumber(stock[2])
local on_sale, claimed = available - tonumber(stock[3]), tonumber(stock[5] or 0)
local now = now_ms()

if wanted > on_sale then
  -- A restock may have been committed and never published. One request is let
  -- through now and then, and the ledger publishes its answer.
  if now - tonumber(stock[4]) > trusted then
    redis.call('HSET', level, 'checked', digits(now))
    return {'unknown', version, 0}
  elseif available <= 0 then
    return {'sold_out', version, 0}
  elseif wanted > available then
    return {'not_enough', version, 0}
  end
  return {'below_floor', version, 0}
end

if claimed > 0 and wanted > on_sale - claimed then
  claimed = sweep_claims(now, claimed)
end

-- A buyer has one claim, as large as their largest request in flight, so a
-- second click takes nothing from anybody else.
local more = wanted - read_claim(redis.call('HGET', claims, buyer))
if more > 0 then
  if more > on_sale - claimed then
    return {'in_flight', version, 0}
  end
  redis.call('HSET', claims, buyer, ARGV[3] .. ' ' .. id)
  redis.call('ZADD', deadlines, digits(now + life), buyer)
  claimed = redis.call('HINCRBY', level, 'claimed', digits(more))
end
return {'claimed', version, on_sale - claimed}
