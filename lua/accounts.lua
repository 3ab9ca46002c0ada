-- Counts the accounts that buy on one device.
-- KEYS[1] sorted set: the device's accounts, by the time when each stops counting
-- ARGV: the account; the most accounts; how long one counts (ms); 1 to record it, 0 to only ask.
-- Returns 1 if the account has one of the device's places, or could have.
local accounts, account, most, life = KEYS[1], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local now = now_ms()
redis.call('ZREMRANGEBYSCORE', accounts, '-inf', digits(now))
if not redis.call('ZSCORE', accounts, account) and redis.call('ZCARD', accounts) >= most then
  return 0
end
if ARGV[4] == '1' then
  redis.call('ZADD', accounts, digits(now + life), account)
  redis.call('PEXPIRE', accounts, life)
end
return 1
