-- Runs redis_rate's own script for the checks of many requests in one call.
-- The limiter puts that script's source where the marker stands below.
--
-- KEYS     one bucket per check; a request's checks are adjacent, narrow first.
-- ARGV[1]  one byte per check: 2 x its kind, plus 1 if it starts a request.
-- ARGV[2:] burst, rate, period in seconds and cost, for kind 1, 2 and so on.
--
-- Returns one number per check, in microseconds. Allowed: the time until the
-- bucket is full. Refused: minus the time until a retry can pass. The checks
-- after a request's refusal are not charged, and give 0.

local call, math, tonumber = redis.call, math, tonumber
local ceil, byte, format = math.ceil, string.byte, string.format
local buckets, plan = KEYS, ARGV[1]

local kinds = {}
for i = 2, #ARGV, 4 do
  kinds[#kinds + 1] = {tonumber(ARGV[i]), tonumber(ARGV[i + 1]), tonumber(ARGV[i + 2]), tonumber(ARGV[i + 3])}
end

local time = call("TIME")
local clock = {tonumber(time[1]), tonumber(time[2])}
local stored = call("MGET", unpack(buckets))
local written, lifetimes = {}, {}
local current

-- What redis_rate's script sees as Redis. Reads come from the two calls above.
local redis = {
  replicate_commands = function() end,
  call = function(command, key, value, unit, lifetime)
    if command == "TIME" then
      -- A clock that stood still would let rounding refuse a burst's last token.
      clock[2] = clock[2] + 1
      return clock
    elseif command == "GET" then
      return written[key] or stored[current]
    end
    written[key] = value
    -- Redis would print both numbers as floats, which is slower than the write.
    local fraction = value % 1
    lifetimes[lifetime] = lifetimes[lifetime] or format("%d", lifetime)
    return call(command, key, format("%d.%09d", value - fraction, fraction * 1e9), unit, lifetimes[lifetime])
  end,
}

-- The script formats its durations for the wire. Here they stay numbers.
local function tostring(number) return number end

local function decide(KEYS, ARGV)
--[[redis_rate]]
end

local answers, key, refused = {}, {}, false
for i = 1, #buckets do
  local step = byte(plan, i)
  if step % 2 == 1 then
    step, refused = step - 1, false
  end
  if refused then
    answers[i] = 0
  else
    current, key[1] = i, buckets[i]
    local result = decide(key, kinds[step / 2])
    refused = result[1] == 0
    answers[i] = refused and -ceil(result[3] * 1e6) or ceil(result[4] * 1e6)
  end
end
return answers
