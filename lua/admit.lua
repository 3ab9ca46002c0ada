-- Queues a request, if the stock and the buyer's limit have room for it.
-- KEYS[4] its ticket; KEYS[5...] for each line, the hash of what buyers already have.
-- ARGV: id, fingerprint, buyer, the request, the ticket's life (ms), the longest
--       queue; then for each line: SKU, quantity, the view's version and units
--       on sale, the name of its buyer limit, and that limit.
-- Returns {status, id or line number, ms that the oldest request has waited,
--          1 if a refused buyer may be repeating a reservation that they have}.
local ticket = KEYS[4]
local id, fingerprint, buyer, request = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local now = now_ms()

local waited = 0
local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
if oldest then
  waited = now - tonumber(string.match(oldest[1], '^%d+'))
else
  redis.call('DEL', taken)
end

local earlier = redis.call('HGET', taken, fingerprint)
if earlier or redis.call('EXISTS', ticket) == 1 then
  return {'queued', earlier or id, waited, 0}
end

local function queued(field)
  return tonumber(redis.call('HGET', taken, field) or 0)
end

local charges, fresh, wanted = {}, {}, {}
for line = 1, #KEYS - 4 do
  local sku, quantity, version, on_sale, group, limit = unpack(ARGV, line * 6 + 1, line * 6 + 6)
  local units = tonumber(quantity)

  -- While units are queued, only settling moves the level. The view's figure
  -- may already include requests that are still counted here.
  local level, seen = read_level(sku), {version = tonumber(version), on_sale = tonumber(on_sale)}
  local ahead = queued(sku)
  if level.version < 0 or (ahead == 0 and supersedes(seen, level, now)) then
    level, fresh[sku] = seen, seen
  end

  local share = group .. ' ' .. buyer
  local has, waiting = tonumber(redis.call('HGET', KEYS[line + 4], buyer) or 0), queued(share)
  wanted[share] = (wanted[share] or 0) + units

  local refusal
  if has + waiting + wanted[share] > tonumber(limit) then
    refusal = 'over_limit'
  elseif level.on_sale <= 0 then
    refusal = 'sold_out'
  elseif units > level.on_sale then
    refusal = 'not_enough'
  elseif units > level.on_sale - ahead then
    refusal = 'taken'
  end
  if refusal then
    return {refusal, tostring(line), waited, (has > 0 and waiting == 0) and 1 or 0}
  end
  table.insert(charges, {sku, quantity})
  table.insert(charges, {share, quantity})
end
if redis.call('XLEN', stream) >= tonumber(ARGV[6]) then
  return {'taken', '1', waited, 0}
end

-- The stream comes first: Redis refuses only a script's first write when it is full.
local entry = redis.call('XADD', stream, '*', 'request', request, 'fingerprint', fingerprint, 'charges', cjson.encode(charges))
for _, charge in ipairs(charges) do
  redis.call('HINCRBY', taken, charge[1], charge[2])
end
for sku, level in pairs(fresh) do
  write_level(sku, level, now)
end
redis.call('HSET', taken, fingerprint, id)
redis.call('SET', ticket, 'queued ' .. entry, 'PX', ARGV[5])
return {'queued', id, waited, 0}
