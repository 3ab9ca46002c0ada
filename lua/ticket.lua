-- Says where a queued request stands.
-- KEYS[1] the stream; KEYS[2] the ticket; KEYS[3] when it was first found missing.
-- ARGV: how long a drainer may still hold a request that Redis has lost, and a
--       ticket's life (ms).
-- Returns the decision, "queued", "missing" while a drainer may yet commit it, or "lost".
local ticket = redis.call('GET', KEYS[2])
if ticket then
  local entry = string.match(ticket, '^queued (.+)$')
  if not entry then
    return ticket
  elseif #redis.call('XRANGE', KEYS[1], entry, entry) > 0 then
    return 'queued'
  end
end

local now = now_ms()
redis.call('SET', KEYS[3], digits(now), 'PX', ARGV[2], 'NX')
if now - tonumber(redis.call('GET', KEYS[3])) < tonumber(ARGV[1]) then
  return 'missing'
end
return 'lost'
