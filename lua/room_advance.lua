-- Moves a line on, and gives one person a place if asked to.
-- ARGV: 1 an epoch for a new line; 2 when the sale starts (ms); 3 "1" if turns
--       can be used once it has; 4 units on sale; 5 ms between admissions;
--       6 a turn's length (ms); 7 the most people in line;
--       8-12 the caller's memory of the line: epoch, drawn, joined, head, tail;
--       13 a person, or ""; 14 a number of theirs that has lapsed, or "".
-- Returns {epoch, now, drawn or -1, joined, head, tail, open turns, kept, number or -1}.
local starts, running, units = tonumber(ARGV[2]), ARGV[3] == '1', tonumber(ARGV[4])
local interval, turn, capacity = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local person, lapsed = ARGV[13], ARGV[14]
local now = now_ms()
local early = now < starts

local BURST = 500 -- ms of admissions that may be saved up
local LONGEST_STEP = 1000 -- a longer silence is an outage, which uses up nobody's turn
local STALE = 2000 -- how old a caller's view of the sale can be
local KEEP = 86400 -- seconds for which a line outlives its last gateway

local fields = {'epoch', 'drawn', 'joined', 'head', 'tail', 'clock', 'paid', 'missed', 'stepped', 'started', 'kept'}
local unset, stored = {drawn = -1, paid = -BURST}, nil
local function load()
  stored = redis.call('HMGET', line, unpack(fields))
  local state = {epoch = stored[1]}
  for i = 2, #fields do
    stored[i] = tonumber(stored[i] or unset[fields[i]] or 0)
    state[fields[i]] = stored[i]
  end
  return state
end

local s = load()
if not s.epoch and tonumber(ARGV[9]) >= 0 then
  -- Redis has lost the line, but the tickets are signed and still hold. This is
  -- not done before the draw, when anyone could then take a second number.
  begin_line(ARGV[8])
  redis.call('HSET', line, 'drawn', ARGV[9], 'joined', ARGV[10], 'head', ARGV[11], 'tail', ARGV[12])
  redis.call('RPUSH', calls, '0 ' .. ARGV[11])
  s = load()
elseif not s.epoch or early and s.drawn >= 0 and now - s.started > STALE then
  -- A start that has moved into the future is a new sale.
  begin_line(ARGV[1])
  s = load()
end

local open = running and not early
if open and s.drawn < 0 then
  s.drawn = s.joined
elseif not open and s.joined == 0 then
  s.drawn = -1
end

local number = -1
if person ~= '' then
  local has = redis.call('HGET', places, person)
  if has and has ~= lapsed then
    number = tonumber(has)
  elseif has or redis.call('HLEN', places) < capacity then
    number, s.joined = s.joined, s.joined + 1
    redis.call('HSET', places, person, digits(number))
  end
end

local function lapse()
  local tail = s.tail
  while true do
    local at, head = string.match(redis.call('LINDEX', calls, 0) or '', '(%d+) (%d+)')
    if not at or s.clock - tonumber(at) < turn then
      break
    end
    redis.call('LPOP', calls)
    tail = tonumber(head)
  end
  if tail > s.tail then
    s.missed = s.missed + tail - s.tail - redis.call('ZREMRANGEBYSCORE', used, 0, digits(tail - 1))
    s.tail = tail
  end
  -- Only a lapse that kept a unit from someone counts.
  if units == 0 or s.head == s.joined then
    s.missed = 0
  end
end

local function open_turns()
  return s.head > s.tail and s.head - s.tail - redis.call('ZCARD', used) or 0
end

local function call_next()
  redis.call('ZREMRANGEBYSCORE', recent, 0, digits(now - STALE))
  -- While only those who have left are being called, each round is twice the
  -- last. One at a time, they would keep the last unit from sale for days.
  local room = math.max(units, s.missed) - open_turns() - redis.call('ZCARD', recent)
  s.paid = math.max(s.paid, s.clock - BURST)
  local count = math.min(room, s.joined - s.head, math.floor((s.clock - s.paid) / interval) + 1)
  if count > 0 then
    s.head, s.paid = s.head + count, s.paid + count * interval
    redis.call('RPUSH', calls, digits(s.clock) .. ' ' .. digits(s.head))
  end
end

if open then
  if units == 0 and open_turns() > 0 then
    s.kept = s.head -- Those who found it sold out are first for what comes back.
  else
    s.clock = s.clock + math.max(0, math.min(now - s.stepped, LONGEST_STEP))
  end
  s.stepped = now
  -- A newcomer behind others changes nothing for them, and is spared the rest.
  if person == '' or number == s.head then
    lapse()
    if units > 0 and s.head < s.joined then
      call_next()
    end
  end
end

if not early then
  s.started = now
end
for i = 2, #fields do
  local name = fields[i]
  if s[name] ~= stored[i] then
    redis.call('HSET', line, name, name == 'paid' and string.format('%.4f', s.paid) or digits(s[name]))
  end
end
if person == '' then
  for _, key in ipairs(KEYS) do
    redis.call('EXPIRE', key, KEEP)
  end
end
return {s.epoch, now, s.drawn, s.joined, s.head, s.tail, open_turns(), s.kept, number}
