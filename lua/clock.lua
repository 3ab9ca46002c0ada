-- Shared. Deadlines are Unix milliseconds on Redis's clock, so the callers'
-- clocks need not agree.
local function now_ms()
  local time = redis.call('TIME')
  return tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)
end

-- Lua would write a large number with an exponent.
local function digits(number)
  return string.format('%.0f', number)
end

