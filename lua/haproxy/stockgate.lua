-- Stockgate's plugin for HAProxy. It sends each request to the sidecar, carries
-- out the verdict, and reports what the shop answered.
-- configs/sidecar/haproxy.cfg shows the rules that call it.
--
-- It sets these variables:
--   txn.stockgate_verdict  "pass" or "forward"; unset when the sidecar did not answer
--   txn.stockgate_cookie   a Set-Cookie value for the client

-- The config waits for this much of a body, and its buffer has room for both.
local MAX_BODY = 65536
local MAX_HEAD = 32768
local TIMEOUT_SECONDS = 35
local KEEP_SECONDS = 5
local REPORT_TRIES = 8

-- These headers belong to one connection, or the plugin writes them itself.
local not_copied = {
  ["connection"] = true, ["content-length"] = true, ["transfer-encoding"] = true, ["expect"] = true,
  ["x-forwarded-method"] = true, ["x-forwarded-uri"] = true, ["stockgate-sidecar"] = true,
}

local function each_header(head)
  return head:gmatch("([^:\r\n]+): ?([^\r\n]*)\r\n")
end

local function header_lines(head)
  local lines = {}
  for name, value in each_header(head) do
    if not not_copied[name:lower()] then
      lines[#lines + 1] = name .. ": " .. value .. "\r\n"
    end
  end
  return table.concat(lines)
end

-- Sockets are kept for the next call. A busy HAProxy puts off freeing the ones
-- that Lua closes, so one socket a call would use up its file descriptors.
local idle = {}

local function take_socket(address)
  idle[address] = idle[address] or {}
  while #idle[address] > 0 do
    local kept = table.remove(idle[address])
    if core.now().sec - kept.since < KEEP_SECONDS then
      return kept.socket
    end
    kept.socket:close()
  end
  local socket = core.tcp()
  socket:settimeout(TIMEOUT_SECONDS)
  if socket:connect(address) then
    return socket
  end
  socket:close()
end

-- read_answer returns nil unless the sidecar itself has answered, in full.
local function read_answer(socket)
  local answer = { status = tonumber((socket:receive("*l") or ""):match("^%S+ (%d+)") or ""), head = "", headers = {} }
  local line = answer.status and socket:receive("*l")
  while line and line ~= "" do
    answer.head = answer.head .. line .. "\r\n"
    line = socket:receive("*l")
  end
  for name, value in each_header(answer.head) do
    answer.headers[name:lower()] = value
  end
  if not line or not answer.headers["stockgate-sidecar"] or answer.headers["transfer-encoding"] then
    return nil
  end
  local length = tonumber(answer.headers["content-length"]) or 0
  answer.body = length == 0 and "" or socket:receive(length)
  return answer.body and #answer.body == length and answer or nil
end

local function call(address, path, lines, body)
  local socket = take_socket(address)
  if not socket then
    return nil
  end
  local answer = socket:send("POST " .. path .. " HTTP/1.1\r\n" .. lines .. "Content-Length: " .. #body .. "\r\n\r\n" .. body)
    and read_answer(socket)
  if answer and answer.headers["connection"] ~= "close" then
    table.insert(idle[address], { socket = socket, since = core.now().sec })
  else
    socket:close()
  end
  return answer
end

local function deliver(purchase, what, text)
  local answer = call(purchase.sidecar, "/report/" .. what, "Host: stockgate\r\n", purchase.ticket .. "\n" .. text)
  if answer and answer.status ~= 204 then
    core.Warning("stockgate: the sidecar refused a report: " .. answer.body)
  end
  return answer
end

-- A report can be repeated, so it waits out a restart of the sidecar.
local function deliver_later(purchase, what, text)
  core.register_task(function()
    for try = 1, REPORT_TRIES do
      if deliver(purchase, what, text) then
        return
      end
      core.msleep(125 << try)
    end
    core.Warning("stockgate: a purchase's outcome was not reported; its units stay held")
  end)
end

-- whole_body returns nil unless HAProxy has seen the message's end. Its wait
-- also stops at a full buffer or a closed connection, and a chunked body
-- declares no length that would show it.
local function whole_body(txn, body)
  local ended = txn.f:internal_htx_has_eom() -- a number or a boolean, by the version
  body = body or ""
  return (ended == 1 or ended == true) and #body < MAX_BODY and body or nil
end

local head_too_large = {
  status = 431,
  head = "Content-Type: application/problem+json\r\nCache-Control: no-store\r\n",
  body = '{"status":431,"code":"too_large","title":"The request line and headers are too large."}',
}

local function respond(txn, answer)
  local reply = txn:reply({ status = answer.status, body = answer.body })
  for name, value in each_header(header_lines(answer.head)) do
    reply:add_header(name, value)
  end
  txn:done(reply)
end

-- The sidecar sees the client's Stockgate-* headers, as a webhook's signature is one.
local function decide(txn, sidecar)
  local head = txn.f:req_hdrs()
  if #head + #txn.f:url() > MAX_HEAD then
    return respond(txn, head_too_large)
  end
  for name in each_header(head) do
    if name:lower():find("^stockgate[-_.]") then
      txn.http:req_del_header(name)
    end
  end
  local body = whole_body(txn, txn.f:req_body())
  local lines = header_lines(head)
    .. "X-Forwarded-Method: " .. txn.f:method() .. "\r\nX-Forwarded-Uri: " .. (txn.f:pathq() or txn.f:url()) .. "\r\n"

  local answer = call(sidecar, body and "/decide" or "/decide/large", lines, body or "")
  if not answer then
    return
  end
  local verdict = answer.headers["stockgate-verdict"]
  if not verdict then
    return respond(txn, answer)
  end
  if verdict == "forward" then
    local purchase = { sidecar = sidecar, ticket = answer.body }
    if core.now().sec >= tonumber(answer.headers["stockgate-deadline"]) then
      return deliver_later(purchase, "unsent", "")
    end
    txn:set_priv(purchase)
  end
  if (answer.headers["stockgate-reservation"] or "") ~= "" then
    txn.http:req_set_header("Stockgate-Reservation", answer.headers["stockgate-reservation"])
  end
  if answer.headers["set-cookie"] then
    txn:set_var("txn.stockgate_cookie", answer.headers["set-cookie"])
  end
  txn:set_var("txn.stockgate_verdict", verdict)
end

-- report goes before the buyer is answered, so that their next click sees it.
local function report(txn)
  local purchase = txn:get_priv()
  local body = whole_body(txn, txn.f:res_body())
  local what = body and "answered" or "cut"
  local text = "HTTP/1.1 " .. txn.f:status() .. " \r\n" .. header_lines(txn.f:res_hdrs()) .. "\r\n" .. (body or "")
  purchase.reported = true
  if not deliver(purchase, what, text) then
    deliver_later(purchase, what, text)
  end
end

-- finish covers the answers that are HAProxy's own. Of those, only a 503 proves
-- that the shop got nothing: no connection was made.
local function finish(txn)
  local purchase = txn:get_priv()
  if not purchase.reported then
    deliver_later(purchase, txn.f:status() == 503 and "unsent" or "unanswered", "")
  end
  return true
end

core.register_action("stockgate_decide", { "http-req" }, decide, 1)
core.register_action("stockgate_report", { "http-res" }, report)
core.register_fetches("stockgate_finish", finish)
