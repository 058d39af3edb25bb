-- Which host goes next. A host with work is ready, or waits for a time, or, being busy, is in
-- neither set until something about it changes. So no choice scans the hosts.

local HOSTS = key_of("hosts") -- name -> host
local READY = key_of("ready") -- "turn name", by precedence
local WAITING = key_of("waiting") -- name, by the time it falls due
local LATER = key_of("later") -- the key of a retry, by the time it falls due

local PROMOTED_AT_ONCE = 1000

local hosts = {} -- those that this call has touched, all saved at its end
local unplaced = {} -- the names of those that have changed, as a list and as a set

local function host_named(name)
  hosts[name] = hosts[name] or load(HOSTS, name) or {
    site = name, -- its cookies are kept under this
    pace = false, -- the throttle as JSON, from which follow the next two
    gap = 0,
    slots = false,
    version = 0, -- of the throttle
    author = false, -- the worker that wrote it
    run = 0, -- and in which run
    last_sent = 0,
    paused_until = 0,
    in_flight = 0,
    sending = false, -- the key of the request whose start the next gap counts from
    awaited = {}, -- the set of origins whose robots.txt is on its way
    ready = false, -- its member of a ready set, that set's worker if any, and its score
    ready_for = false,
    score = false,
    waiting = false, -- its score in WAITING
  }
  local host = hosts[name]
  local ahead = host.last_sent - now
  if ahead > 0 then -- the server's clock has been set back
    host.last_sent, host.paused_until = now, host.paused_until - ahead
  end
  return host
end

local function changing(name)
  if not unplaced[name] then unplaced[name], unplaced[#unplaced + 1] = true, name end
  return host_named(name)
end

local function gap_of(host)
  return math.max(caller.delay, host.gap)
end

local function slots_of(host)
  return math.min(caller.concurrency, host.run == meta.run and host.slots or math.huge)
end

local function due(host)
  local gap = gap_of(host)
  local last_sent = gap > 0 and math.max(host.last_sent, meta.quiet_until) or 0
  return math.max(last_sent + gap, host.paused_until)
end

-- A host's queue is sorted by rank. Members are "order key", so that equals keep their order.
local function queue_of(name)
  return key_of("queue:" .. name)
end

local function numbered(number, text)
  return string.format("%011x %s", number, text)
end

local function unnumbered(member)
  return member:sub(13)
end

local function enqueue(record, wait)
  meta.pending = meta.pending + 1
  if wait and wait > 0 then
    call("ZADD", LATER, now + wait, record.key)
  else
    call("ZADD", queue_of(record.host), record.rank, numbered(record.order, record.key))
    changing(record.host)
  end
end

local function dequeue(record)
  if call("ZREM", queue_of(record.host), numbered(record.order, record.key)) == 0 then
    call("ZREM", LATER, record.key)
  end
  meta.pending = meta.pending - 1
  changing(record.host)
end

-- The key of the request that the host would send next, and its priority, if it is not busy.
local function next_of(name, host)
  if host.sending or host.in_flight >= slots_of(host) then return end
  local member, rank = first(queue_of(name))
  if not member then return end
  local priority = -math.floor(rank / caller.ranks_per_priority)
  if next(host.awaited) and rank ~= caller.robots_rank then return end
  return unnumbered(member), priority
end

-- Lower is sooner. Each host gets one slot before any gets a second.
local function precedence(host, priority)
  local is_busy = host.in_flight > 0 and priority ~= caller.urgent
  return (is_busy and 2 ^ 42 or 0) - priority * 2 ^ 10 + math.min(host.in_flight, 1023)
end

-- A host whose next request is awaited is ready for the worker that waits, and for no other.
local function waiter_of(key)
  return key and key:match("^awaited (%x+) ") or false
end

local function ready_set_of(worker)
  return worker and key_of("ready:" .. worker) or READY
end

local function wake_ups_of(worker)
  return key_of("bell:" .. worker) -- a list that the worker waits on
end

local function leave_ready(host)
  if host.ready then call("ZREM", ready_set_of(host.ready_for), host.ready) end
  host.ready, host.ready_for, host.score = false, false, false
end

-- Put a host where it now belongs. If that is where it is, it keeps its turn.
local function place(name)
  local host = host_named(name)
  local key, priority = next_of(name, host)
  local waiting = key and due(host) > now and due(host) or false
  local score = key and not waiting and precedence(host, priority) or false
  if waiting ~= host.waiting then
    host.waiting = waiting
    if waiting then call("ZADD", WAITING, waiting, name) else call("ZREM", WAITING, name) end
  end
  local worker = score and waiter_of(key)
  if score ~= host.score or worker ~= (host.ready_for or false) then
    leave_ready(host)
    if score then
      meta.turn = meta.turn + 1
      host.ready, host.ready_for, host.score = numbered(meta.turn, name), worker, score
      call("ZADD", ready_set_of(worker), score, host.ready)
      if worker and worker ~= me then call("RPUSH", wake_ups_of(worker), 1) end
    end
  end
end

local function place_changed_hosts()
  for _, name in ipairs(unplaced) do place(name) end
  unplaced = {}
end

local function fallen_due(sorted_set)
  return call("ZRANGEBYSCORE", sorted_set, "-inf", now, "LIMIT", 0, PROMOTED_AT_ONCE)
end

local function promote_what_is_due()
  for _, key in ipairs(fallen_due(LATER)) do
    local record = record_of(key)
    dequeue(record)
    enqueue(record)
  end
  for _, name in ipairs(fallen_due(WAITING)) do changing(name) end
end

-- The key of the request whose turn it is.
local function next_request()
  while true do
    place_changed_hosts()
    local member = first(ready_set_of(me)) or first(READY)
    if not member then return end
    local name = unnumbered(member)
    local host = changing(name)
    local key = due(host) <= now and next_of(name, host)
    -- If not, it was placed under other settings, or before a restart.
    if key and (waiter_of(key) or me) == me then return key end
  end
end

local function next_due()
  local _, host_due = first(WAITING)
  local _, retry_due = first(LATER)
  return host_due and math.min(host_due, retry_due or math.huge) or retry_due
end

-- A throttle that was worked out from an older one may slow a host down, but not speed it up.
local function set_throttle(host, throttle, gap, slots, from_version)
  if throttle == host.pace and host.run == meta.run then return end
  local is_informed = from_version == host.version or host.author == me
  if is_informed or (gap >= host.gap and slots <= slots_of(host)) then
    host.pace, host.gap, host.slots = throttle, gap, slots
    host.version, host.author, host.run = host.version + 1, me, meta.run
  end
end

local function save_hosts()
  place_changed_hosts()
  for name, host in pairs(hosts) do save(HOSTS, name, host) end
end
