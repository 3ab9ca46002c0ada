-- Marks a challenge's solution as used.
-- KEYS[1] the solution's mark
-- ARGV: who uses it, so that a resent call gets the same answer; the mark's life (ms).
-- Returns 1 to the first user, and 0 to any other.
if redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then
  return 1
end
return redis.call('GET', KEYS[1]) == ARGV[1] and 1 or 0
