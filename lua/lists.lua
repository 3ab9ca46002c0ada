-- Trades changes to the allow, deny and ban lists with one gateway.
-- KEYS[1] hash: epoch, which changes whenever Redis has lost data, and the last serial
-- KEYS[2] hash: each record, as a stamp of 16 digits and its text
-- KEYS[3] sorted set: records by the serial of their last change
-- KEYS[4] sorted set: records by the time when they may be forgotten (ms)
-- ARGV: a fresh epoch; the epoch and serial that the gateway has reached; the most
-- records to return; then three for each record sent: name, record, forget time or 0.
-- Returns the epoch, the serial reached, then the records changed up to it.
local state, records, changes, expiries = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

-- Eviction can take some of the keys and leave the others.
local left = redis.call('EXISTS', records, changes, expiries)
if left > 0 and left + redis.call('EXISTS', state) < 4 then
  redis.call('DEL', state, records, changes, expiries)
end

local kept = redis.call('HMGET', state, 'epoch', 'serial')
local epoch, serial = kept[1] or '', tonumber(kept[2] or 0)
local reached = epoch == ARGV[2] and tonumber(ARGV[3]) or 0
local page, sending = tonumber(ARGV[4]), #ARGV > 4
if reached == serial and not sending then
  return {epoch, digits(serial)}
end

-- A gateway that is ahead has met a replica that missed some writes.
if epoch == '' or reached > serial then
  epoch, reached = ARGV[1], 0
end

local function stamp(record)
  return tonumber(string.sub(record, 1, 16))
end

local now = now_ms()
for i = 5, #ARGV, 3 do
  local name, record, forget = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  local old = redis.call('HGET', records, name)
  if not old or stamp(old) < stamp(record) then
    -- Serials follow the clock, so that a replica does not use lost ones again.
    serial = math.max(serial + 1, now * 1000)
    redis.call('HSET', records, name, record)
    redis.call('ZADD', changes, digits(serial), name)
    redis.call('ZADD', expiries, forget == '0' and '+inf' or forget, name)
  end
end
redis.call('HSET', state, 'epoch', epoch, 'serial', digits(serial))

for _, name in ipairs(redis.call('ZRANGEBYSCORE', expiries, '-inf', digits(now), 'LIMIT', 0, page)) do
  redis.call('HDEL', records, name)
  redis.call('ZREM', changes, name)
  redis.call('ZREM', expiries, name)
end

local changed = redis.call('ZRANGEBYSCORE', changes, digits(reached + 1), '+inf', 'WITHSCORES', 'LIMIT', 0, page)
local reply = {epoch, digits(#changed == 2 * page and tonumber(changed[#changed]) or serial)}
for i = 1, #changed, 2 do
  reply[#reply + 1] = redis.call('HGET', records, changed[i])
end
return reply
