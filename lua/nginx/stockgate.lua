-- Stockgate's plugin for nginx with Lua, or OpenResty. It sends each request to
-- the sidecar, carries out the verdict, and reports what the shop answered.
-- configs/sidecar/nginx-lua.conf shows where each function is called.
--
-- What must outlive an internal redirect is kept in variables, as ngx.ctx is not:
--   $stockgate_state   empty until the request is judged; then "pass", or a purchase's ticket
--   $stockgate_cookie  a Set-Cookie value for the client

local stockgate = {}

local MAX_BODY = 1024 * 1024 -- the most that the sidecar reads
local CONNECT_MS, PAGE_MS, PURCHASE_MS = 5000, 8000, 30000
local IDLE_MS, POOL_SIZE = 60000, 256
local REPORT_TRIES = 8

local UNAVAILABLE = '{"status":503,"code":"unavailable","title":"The sale is unavailable just now. Please try again."}\n'

-- These headers belong to one connection, or the plugin writes them itself.
local not_copied = {
  ["connection"] = true, ["content-length"] = true, ["transfer-encoding"] = true, ["expect"] = true, ["date"] = true,
  ["x-forwarded-method"] = true, ["x-forwarded-uri"] = true, ["x-forwarded-for"] = true, ["x-forwarded-proto"] = true,
}

local sidecar, cleared

-- fold spells a header's name as a shop on CGI, PHP or Rack reads it.
local function fold(name)
  return (name:lower():gsub("[_.]", "-"))
end

-- options.sidecar is "host:port" or "unix:/path". options.clear lists the
-- identity headers that no client may send.
function stockgate.configure(options)
  local host, port = options.sidecar:match("^(.+):(%d+)$")
  sidecar = host and { host, tonumber(port) } or { options.sidecar }
  cleared = {}
  for _, name in ipairs(options.clear or {}) do
    cleared[fold(name)] = true
  end
end

local function header_lines(headers)
  local lines = {}
  for name, values in pairs(headers) do
    if not not_copied[name] then
      for _, value in ipairs(type(values) == "table" and values or { values }) do
        lines[#lines + 1] = name .. ": " .. value .. "\r\n"
      end
    end
  end
  return table.concat(lines)
end

local function read_answer(socket)
  local head, err = socket:receiveuntil("\r\n\r\n")()
  if not head then
    return nil, err
  end
  local answer = { status = tonumber(head:match("^%S+ (%d+)")), headers = {}, list = {}, body = "" }
  for name, value in head:gmatch("\r\n([^:]+): ?([^\r]*)") do
    answer.headers[name:lower()] = value
    answer.list[#answer.list + 1] = { name, value }
  end
  local length = tonumber(answer.headers["content-length"]) or 0
  if length > 0 then
    answer.body, err = socket:receive(length)
  end
  return answer.body and answer, err
end

-- call never sends twice: a second decision would find the first one's reservation.
local function call(path, lines, body, timeout)
  local socket, answer = ngx.socket.tcp(), nil
  socket:settimeouts(CONNECT_MS, timeout, timeout)
  local ok, err = socket:connect(unpack(sidecar))
  if ok then
    ok, err = socket:send({ "POST ", path, " HTTP/1.1\r\n", lines, "Content-Length: ", #body, "\r\n\r\n", body })
  end
  if ok then
    answer, err = read_answer(socket)
  end
  if answer and answer.headers["connection"] ~= "close" then
    socket:setkeepalive(IDLE_MS, POOL_SIZE)
  else
    socket:close()
  end
  return answer, err
end

-- request_body returns nil for a body that is too large to send.
local function request_body(headers)
  local length = tonumber(headers["content-length"])
  if length and length > MAX_BODY then
    return nil
  end
  ngx.req.read_body()
  local path = ngx.req.get_body_file()
  if not path then
    local body = ngx.req.get_body_data() or ""
    return #body <= MAX_BODY and body or nil
  end
  local file = assert(io.open(path, "rb"))
  local body = file:read(MAX_BODY + 1) or ""
  file:close()
  return #body <= MAX_BODY and body or nil
end

local function respond(status, headers, body)
  ngx.status = status
  for _, header in ipairs(headers) do
    if not not_copied[header[1]:lower()] then
      require("ngx.resp").add_header(header[1], header[2])
    end
  end
  ngx.header["Content-Length"] = #body
  ngx.print(body)
  return ngx.exit(ngx.HTTP_OK)
end

local function respond_unavailable()
  local headers = { { "Content-Type", "application/problem+json" }, { "Cache-Control", "no-store" }, { "Retry-After", "1" } }
  return respond(ngx.HTTP_SERVICE_UNAVAILABLE, headers, UNAVAILABLE)
end

-- A report can be repeated, so it waits out a restart of the sidecar.
local function deliver(_, path, body)
  for try = 1, REPORT_TRIES do
    local answer = call(path, "Host: stockgate\r\n", body, PURCHASE_MS)
    if answer then
      if answer.status ~= ngx.HTTP_NO_CONTENT then
        ngx.log(ngx.ERR, "stockgate: the sidecar refused a report: ", answer.body)
      end
      return
    end
    ngx.sleep(0.125 * 2 ^ try)
  end
  ngx.log(ngx.ERR, "stockgate: a purchase's outcome was not reported; its units stay held")
end

local function report(what, ticket, text)
  local started, err = ngx.timer.at(0, deliver, "/report/" .. what, ticket .. "\n" .. text)
  if not started then
    ngx.log(ngx.ERR, "stockgate: cannot report a purchase's outcome: ", err)
  end
end

-- access judges the request. Without the sidecar, only a page goes on.
function stockgate.access(is_page)
  local var = ngx.var
  if var.stockgate_state ~= "" then
    return
  end
  -- The sidecar sees the client's Stockgate-* headers, as a webhook's signature is one.
  local headers = ngx.req.get_headers(0)
  for name in pairs(headers) do
    local folded = fold(name)
    if cleared[folded] then
      headers[name] = nil
    end
    if cleared[folded] or folded:find("stockgate-", 1, true) == 1 then
      ngx.req.clear_header(name)
    end
  end
  local body = request_body(headers)
  headers["host"] = var.host
  local lines = header_lines(headers)
    .. "X-Forwarded-Method: " .. var.request_method .. "\r\nX-Forwarded-Uri: " .. var.request_uri
    .. "\r\nX-Forwarded-For: " .. var.remote_addr .. "\r\nX-Forwarded-Proto: " .. var.scheme .. "\r\n"

  local answer, err = call(body and "/decide" or "/decide/large", lines, body or "", is_page and PAGE_MS or PURCHASE_MS)
  if not answer then
    ngx.log(ngx.ERR, "stockgate: the sidecar did not answer: ", err)
    if not is_page then
      return respond_unavailable()
    end
    var.stockgate_state = "pass"
    return
  end
  local verdict = answer.headers["stockgate-verdict"]
  if not verdict then
    return respond(answer.status, answer.list, answer.body)
  end
  if verdict == "forward" and ngx.now() >= tonumber(answer.headers["stockgate-deadline"]) then
    report("unsent", answer.body, "")
    return respond_unavailable()
  end
  var.stockgate_state = verdict == "forward" and answer.body or "pass"
  var.stockgate_cookie = answer.headers["set-cookie"] or ""
  if answer.headers["stockgate-reservation"] ~= "" then
    ngx.req.set_header("Stockgate-Reservation", answer.headers["stockgate-reservation"])
  end
end

local function ticket()
  local state = ngx.var.stockgate_state
  return state ~= "" and state ~= "pass" and state or nil
end

function stockgate.header_filter()
  if ticket() then
    local head = "HTTP/1.1 " .. ngx.status .. " \r\n" .. header_lines(ngx.resp.get_headers(0)) .. "\r\n"
    ngx.ctx.stockgate = { head = head, status = ngx.status, size = 0 }
  end
  if (ngx.var.stockgate_cookie or "") ~= "" then
    require("ngx.resp").add_header("Set-Cookie", ngx.var.stockgate_cookie)
  end
end

function stockgate.body_filter()
  local seen = ngx.ctx.stockgate
  if seen and seen.size <= MAX_BODY then
    seen[#seen + 1], seen.size = ngx.arg[1], seen.size + #ngx.arg[1]
    seen.whole = ngx.arg[2] and seen.size <= MAX_BODY
  end
end

-- log tells an answer of the shop's from nginx's own, such as the 504 after a
-- timeout, which says nothing of whether there is an order.
function stockgate.log()
  local purchase, seen, var = ticket(), ngx.ctx.stockgate, ngx.var
  if not purchase then
    return
  end
  local sent = var.upstream_bytes_sent
  if sent and not sent:find("[1-9]") then
    return report("unsent", purchase, "")
  end
  if not seen or sent and not (tonumber(var.upstream_header_time) and tonumber(var.upstream_status) == seen.status) then
    return report("unanswered", purchase, "")
  end
  if seen.whole then
    return report("answered", purchase, seen.head .. table.concat(seen))
  end
  return report("cut", purchase, seen.head)
end

return stockgate
