-- Notes that a turn has ended in a purchase, so that no unit is kept for it.
-- ARGV: the line's epoch, and the position. Returns 1 the first time.
local state = redis.call('HMGET', line, 'epoch', 'tail', 'head')
local position = tonumber(ARGV[2])
if state[1] ~= ARGV[1] or position < tonumber(state[2] or 0) or position >= tonumber(state[3] or 0)
  or redis.call('ZADD', used, ARGV[2], ARGV[2]) == 0 then
  return 0
end
redis.call('ZADD', recent, digits(now_ms()), ARGV[2])
redis.call('HSET', line, 'missed', 0)
return 1
