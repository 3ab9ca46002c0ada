-- Takes committed decisions off the queue. In the same step it stores the stock
-- that they left, so that no unit is counted twice or not at all.
-- KEYS[4...] the tickets.
-- ARGV: the consumer group, the tickets' life (ms); for each ticket its stream
--       id and decision; then for each SKU its name, version and units on sale.
-- Returns how many it settled. One that another drainer has settled is skipped.
local group, life = ARGV[1], ARGV[2]
local tickets, now, settled = #KEYS - 3, now_ms(), 0

for i = 1, tickets do
  local id, decision = ARGV[2 * i + 1], ARGV[2 * i + 2]
  local entry = redis.call('XRANGE', stream, id, id)[1]
  if entry then
    -- Acknowledging comes first because it frees memory, which a full Redis allows.
    redis.call('XACK', stream, group, id)
    redis.call('XDEL', stream, id)
    local fingerprint, charges = entry[2][4], entry[2][6]
    for _, charge in ipairs(cjson.decode(charges)) do
      if redis.call('HINCRBY', taken, charge[1], '-' .. charge[2]) <= 0 then
        redis.call('HDEL', taken, charge[1])
      end
    end
    redis.call('HDEL', taken, fingerprint)
    settled = settled + 1
  end
  -- A reservation exists whatever another drainer was told before.
  if entry or string.find(decision, '^{"reservation"') or redis.call('EXISTS', KEYS[i + 3]) == 0 then
    redis.call('SET', KEYS[i + 3], decision, 'PX', life)
  end
end

for i = 2 * tickets + 3, #ARGV, 3 do
  local level = {version = tonumber(ARGV[i + 1]), on_sale = tonumber(ARGV[i + 2])}
  if supersedes(level, read_level(ARGV[i]), now) then
    write_level(ARGV[i], level, now)
  end
end
return settled
