-- A lock that expires, is re-entrant by owner, and serves waiters in order.
-- KEYS[1] hash: owner, expires, and one field for each of the owner's holds
-- KEYS[2] sorted set: waiting holds by arrival
-- KEYS[3] sorted set: waiting holds by the time when they lose their place
-- ARGV: take, renew or release; owner; hold; the lock's life and a waiter's (ms).
-- A hold is a token and not a count, so a resent call is not counted twice.
-- Returns 1 if the hold had (release) or now has (take, renew) the lock.
local lock, line, patience = KEYS[1], KEYS[2], KEYS[3]
local action, owner, hold = ARGV[1], ARGV[2], 'hold:' .. ARGV[3]
local life, waiter_life = tonumber(ARGV[4]), tonumber(ARGV[5])
local now = now_ms()

local function leave_line(waiter)
  redis.call('ZREM', line, waiter)
  redis.call('ZREM', patience, waiter)
end

local function grant()
  redis.call('HSET', lock, 'owner', owner, 'expires', digits(now + life), hold, 1)
  redis.call('PEXPIRE', lock, life)
  return 1
end

-- The deadline is also a field, because miniredis expires keys only by the second.
local state = redis.call('HMGET', lock, 'owner', 'expires', hold)
if state[1] and tonumber(state[2]) <= now then
  redis.call('DEL', lock)
  state = {}
end
local holding = state[1] == owner and state[3]

if action == 'renew' then
  return holding and grant() or 0
end

if action == 'release' then
  leave_line(hold)
  if not holding then
    return 0
  end
  redis.call('HDEL', lock, hold)
  if redis.call('HLEN', lock) == 2 then
    redis.call('DEL', lock)
  end
  return 1
end

for _, waiter in ipairs(redis.call('ZRANGEBYSCORE', patience, '-inf', digits(now), 'LIMIT', 0, 64)) do
  leave_line(waiter)
end
local first = redis.call('ZRANGE', line, 0, 0)[1]
if state[1] == owner or (not state[1] and (not first or first == hold)) then
  leave_line(hold)
  return grant()
end

local last = redis.call('ZRANGE', line, -1, -1, 'WITHSCORES')
redis.call('ZADD', line, 'NX', digits(tonumber(last[2] or 0) + 1), hold)
redis.call('ZADD', patience, digits(now + waiter_life), hold)
redis.call('PEXPIRE', line, waiter_life * 2)
redis.call('PEXPIRE', patience, waiter_life * 2)
return 0
