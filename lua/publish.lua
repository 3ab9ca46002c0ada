-- Stores the ledger's absolute figures and removes the claims that it decided,
-- in one step, so that no unit is counted twice or not at all.
-- ARGV: version (-1 for no figures), available, floor, then distinct buyers.
-- Returns 1 if it stored the figures. An older version never replaces a newer one.
local stock = redis.call('HMGET', level, 'version', 'claimed')
local now = now_ms()

local claimed = tonumber(stock[2] or 0)
if claimed > 0 and #ARGV > 3 then
  claimed = drop_claims({unpack(ARGV, 4)})
end
if claimed > 0 or not stock[1] then
  sweep_claims(now, claimed)
end

if tonumber(ARGV[1]) < tonumber(stock[1] or 0) then
  return 0
end
redis.call('HSET', level, 'version', ARGV[1], 'available', ARGV[2], 'floor', ARGV[3], 'checked', digits(now))
return 1
