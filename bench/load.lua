-- wrk's script. Arguments: the method, the number of users, a prefix for their names,
-- further header lines, and a body.
-- With 0 users, every request comes from a new one. Each user has a device.
-- It ends by printing one line of JSON.

local template, prefix, body
local prepared, users, sent = {}, 0, 0
statuses = {}

local function from(user)
  local head = string.format(template, prefix, user, prefix, user)
  if not body then
    return head .. "\r\n"
  end
  local text = string.format(body, user)
  return head .. "Content-Length: " .. #text .. "\r\n\r\n" .. text
end

function init(args)
  users, prefix = tonumber(args[2]), args[3]
  template = args[1] .. " " .. wrk.path .. " HTTP/1.1\r\nHost: shop.test\r\nX-User: u%s-%d\r\nX-Device: d%s-%d\r\n"
    .. args[4]
  body = args[1] == "POST" and args[5]
  for user = 1, users do
    prepared[user] = from(user)
  end
end

function request()
  sent = sent + 1
  return users == 0 and from(sent) or prepared[sent % users + 1]
end

function response(status)
  statuses[status] = (statuses[status] or 0) + 1
end

local thread

function setup(only)
  thread = only
end

function done(summary, latency)
  local counts = {}
  for status, count in pairs(thread:get("statuses")) do
    counts[#counts + 1] = string.format('"%d":%d', status, count)
  end
  local errors = summary.errors
  print(string.format('{"elapsed":%d,"p50":%d,"p99":%d,"errors":%d,"statuses":{%s}}',
    summary.duration * 1000, latency:percentile(50) * 1000, latency:percentile(99) * 1000,
    errors.connect + errors.read + errors.write + errors.timeout, table.concat(counts, ",")))
end
