-- Queues and leases. A pending record is in a queue or under a lease, never both. Only a lease's
-- holder can end it, so nothing that a worker says after losing its leases undoes others' work.
-- Admissions need no lease: they are true whoever makes them.

local LEASES = key_of("leases") -- key -> worker, for requests that are out and pages landed on
local SLOTS = key_of("slots") -- key -> host, for those of them that hold one of its slots
local ROBOTS = key_of("robots") -- origin -> file
local RETRYING = key_of("retrying") -- the failed keys that this run has yet to queue again

local BATCH = 1000 -- records in one call, since nothing else runs meanwhile

local function holds(key)
  return call("HGET", LEASES, key) == me
end

local function is_leased(key)
  return call("HEXISTS", LEASES, key) == 1
end

local function new_record(request)
  local record = { state = "pending", reason = "", detail = "" }
  record.key, record.url, record.host, record.site, record.rank, record.depth, record.parent,
    record.added, record.packed, record.callbacks, record.transient = unpack(request)
  meta.order = meta.order + 1
  record.order = meta.order
  return record
end

local function queue(request, in_place_of)
  if in_place_of then retract(in_place_of) end
  local record = new_record(request)
  put(record)
  host_named(record.host).site = record.site
  if not is_leased(record.key) then enqueue(record) end -- else it is queued if that lease is lost
end

local IS_ASKED_FOR = 12 -- the field after those of a record
local duplicates = 0 -- among this call's admissions

function ops.admit(requests)
  for _, request in ipairs(requests) do
    local known = record_of(request[1])
    if not known or known.state == "refused" then
      queue(request, known)
    elseif request[IS_ASKED_FOR] then
      duplicates = duplicates + 1
    end
  end
end

function ops.refuse(request, reason)
  if not (record_of(request[1]) or is_leased(request[1])) then
    conclude(new_record(request), { "refused", reason, false, "" })
  end
end

local function grant(record)
  local host = changing(record.host)
  dequeue(record)
  leave_ready(host)
  host.in_flight = host.in_flight + 1
  host.sending = gap_of(host) > 0 and record.key
  call("HSET", LEASES, record.key, me)
  call("HSET", SLOTS, record.key, record.host)
  return {
    record.key, record.url, record.host, exact(record.rank), record.depth, record.parent,
    exact(record.added), record.packed,
  }
end

function ops.sent(key, name, ago)
  local host = changing(name)
  host.last_sent = math.max(host.last_sent, now - ago)
  if host.sending == key and holds(key) then host.sending = false end
end

local function free_slot(key, name)
  local host = changing(name)
  call("HDEL", SLOTS, key)
  host.in_flight = host.in_flight - 1
  if host.sending == key then host.sending = false end
  return host
end

function ops.release(key, name, pause, spent, ...)
  if not holds(key) then return end
  local host = free_slot(key, name)
  set_throttle(host, ...)
  if pause > 0 then host.paused_until = math.max(host.paused_until, now + pause) end
  if spent then meta.pages_spent = meta.pages_spent + 1 end
end

-- End this worker's lease, if it still has it, and return the record.
local function end_lease(key)
  if not holds(key) then return end
  call("HDEL", LEASES, key)
  return record_of(key)
end

function ops.put_back(key, packed, wait)
  local record = end_lease(key)
  if not record then return end
  retract(record)
  record.packed = packed
  put(record)
  enqueue(record, wait)
end

-- Lease the page that a hop has landed on. The answer is what is known of it, or false if it is out.
function ops.land(hop_key, key)
  if not holds(hop_key) or is_leased(key) then return false end
  local known = record_of(key)
  if known and known.state == "pending" then dequeue(known) end
  call("HSET", LEASES, key, me)
  return known and { known.state, known.reason, known.status, known.packed } or {}
end

-- Undo `land`.
function ops.leave_alone(key)
  local record = end_lease(key)
  if record and record.state == "pending" then enqueue(record) end
end

-- Move a hop's record to the page that it landed on, which keeps its first parent.
local function moved(hop, key)
  local known = end_lease(key)
  if known then retract(known) end
  if known and known.state ~= "refused" then hop.parent = known.parent end
  hop.url, hop.key = hop.url or hop.key, key
  return hop
end

-- `packed` is given if the request failed, and so may be sent again.
function ops.finish(key, outcome, packed, landed, leaves_no_record)
  local record = end_lease(key)
  if not record then return false end
  if landed or leaves_no_record then erase(record) else retract(record) end
  if landed then record = moved(record, landed) end
  record.packed, record.deaths = packed, false
  if not leaves_no_record then conclude(record, outcome) end
  return true
end

function ops.redirect(key, outcome, leaves_no_record, hop)
  if ops.finish(key, outcome, false, false, leaves_no_record) and not is_leased(hop[1]) then
    local known = record_of(hop[1])
    if not (known and known.state == "pending") then queue(hop, known) end
  end
end

-- An awaited request has only a place in its host's queue here. Its worker keeps the rest.
local function awaited_by(worker)
  return key_of("awaited:" .. worker)
end

function ops.withdraw(key)
  local record = call("SREM", awaited_by(waiter_of(key)), key) == 1 and record_of(key)
  if not record then return end
  if call("HDEL", LEASES, key) == 0 then dequeue(record) end
  erase(record)
end

function ops.await(request, wait)
  if call("SADD", awaited_by(me), request[1]) == 0 then return end
  local record = new_record(request)
  put(record)
  host_named(record.host).site = record.site
  enqueue(record, wait)
end

local function robots_of(origin)
  local robots = load(ROBOTS, origin)
  return robots and (robots.readable or robots.run == meta.run) and robots
end

function ops.robots(origin)
  local robots = robots_of(origin)
  return robots and robots.file
end

function ops.await_robots(request, origin, workers_time, is_probe)
  local host, robots = changing(request[3]), robots_of(origin)
  local has_just_come = not is_probe and robots and robots.expires > workers_time
  if not (host.awaited[origin] or has_just_come) then
    host.awaited[origin] = true
    queue(request)
  end
end

function ops.put_robots(key, origin, name, robots)
  local record = end_lease(key)
  if not record then return end
  erase(record)
  robots.run = meta.run
  save(ROBOTS, origin, robots)
  changing(name).awaited[origin] = nil
end

-- Some of RETRYING, each with its stored form if it can be queued again.
function ops.some_failed()
  local found = {}
  for _, key in ipairs(call("SRANDMEMBER", RETRYING, BATCH)) do
    local record = record_of(key)
    found[key] = record and record.packed
  end
  return found
end

function ops.retry(requests)
  for key, packed in pairs(requests) do
    local record = call("SREM", RETRYING, key) == 1 and record_of(key)
    if packed and record and record.state == "failed" and not is_leased(key) then
      retract(record)
      record.packed = packed
      conclude(record, { "pending", "", false, "" })
      enqueue(record)
    end
  end
end

local function is_queued(record)
  return record and record.state == "pending" and not record.transient and not is_leased(record.key)
end

-- One step of a scan of all records. Returns the next cursor, and the pages that are queued.
function ops.some_queued(cursor)
  local step, found = call("HSCAN", URLS, cursor, "COUNT", BATCH), {}
  for key, stored in pairs(as_table(step[2])) do
    local record = as_record(key, cmsgpack.unpack(stored))
    if is_queued(record) then found[key] = { record.host, exact(record.added), record.packed } end
  end
  return { step[1], found }
end

-- End those that are still queued, and count them.
function ops.drop(keys, outcome)
  local count = 0
  for _, key in ipairs(keys) do
    local record = record_of(key)
    if is_queued(record) then
      dequeue(record)
      retract(record)
      conclude(record, outcome)
      count = count + 1
    end
  end
  return count
end
