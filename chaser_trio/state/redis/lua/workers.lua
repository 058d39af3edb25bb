-- Who is alive, and who gets what. Every call renews all of a worker's leases at once; when they
-- lapse, the next caller takes them back.

local WORKERS = key_of("workers") -- name, by the time its leases lapse
local JOINED = key_of("joined") -- all that ever did -> "open", or "closed" after a last checkpoint
local SEEDING = key_of("seeding") -- those that have more seeds
local IDLE = key_of("hungry") -- those that got less than they wanted, the least busy first
local LOCKS = key_of("locks") -- name -> worker
local ALONE = key_of("alone") -- worker -> the suspect that is all it is working on

local function wake(count)
  for worker in pairs(as_table(call("ZPOPMIN", IDLE, count))) do
    call("RPUSH", wake_ups_of(worker), 1)
  end
end

-- Count a death against a record, and say whether it may be sent again. The numbers are the caller's.
local function survives(record, was_alone)
  if record.transient then return true end
  retract(record)
  local deaths = record.deaths or 0
  record.deaths = (was_alone or deaths < caller.suspect_deaths) and deaths + 1 or deaths
  if record.deaths < caller.fatal_deaths then
    put(record)
    return true
  end
  record.deaths = false
  conclude(record, caller.fatal_outcome)
end

local function take_back(key, died, suspect)
  call("HDEL", LEASES, key)
  local name = call("HGET", SLOTS, key)
  if name then
    local host = free_slot(key, name)
    host.last_sent = math.max(host.last_sent, now) -- for all we know
  end
  local record = record_of(key)
  if not (record and record.state == "pending") then return end
  local is_blamed = died and (not suspect or suspect == key)
  if not is_blamed or survives(record, suspect) then enqueue(record) end
end

local function remove_worker(worker, died)
  local suspect = call("HGET", ALONE, worker)
  for key, holder in pairs(read_hash(LEASES)) do
    if holder == worker then take_back(key, died, suspect) end
  end
  for _, key in ipairs(call("SMEMBERS", awaited_by(worker))) do ops.withdraw(key) end
  call("ZREM", WORKERS, worker)
  call("ZREM", IDLE, worker)
  call("SREM", SEEDING, worker)
  call("HDEL", ALONE, worker)
  call("DEL", wake_ups_of(worker))
end

local function expire_leases()
  for _, worker in ipairs(fallen_due(WORKERS)) do remove_worker(worker, true) end
end

-- Renew the caller's leases, and say whether it still had them. After a restart, or a silence
-- that nobody was there to notice, the fault may be the server's: then all start afresh.
local function renew()
  local lapses = tonumber(call("ZSCORE", WORKERS, me))
  local server = call("INFO", "server"):match("run_id:(%x+)")
  local restarted = stored_meta.server and stored_meta.server ~= server
  if server ~= stored_meta.server then call("HSET", META, "server", server) end
  if restarted and (caller.recovering or first(WORKERS)) then
    meta.quiet_until = now + caller.lease -- it may have forgotten grants
  end
  if restarted or (lapses and lapses < now) then
    for _, worker in ipairs(call("ZRANGE", WORKERS, 0, -1)) do
      call("ZADD", WORKERS, now + caller.lease, worker)
    end
  end
  call("ZADD", WORKERS, "XX", now + caller.lease, me)
  return lapses ~= nil
end

function ops.survey()
  return {
    meta = stored_meta,
    workers = call("ZCOUNT", WORKERS, now, now + caller.lease),
    callbacks = call("HKEYS", BY_CALLBACKS),
    eviction = call("INFO", "memory"):match("maxmemory_policy:(%S+)"),
  }
end

local function begin_run(joiner)
  meta.run, meta.pages_spent = meta.run + 1, 0
  call("DEL", quota_named(joiner.quota_per_run))
  call("HSET", META, "team", joiner.team, "resumed", meta.order)
  -- Those that wait longest may do so by a clock that was wrong.
  for _, name in ipairs(call("ZRANGE", WAITING, -PROMOTED_AT_ONCE, -1)) do changing(name) end
end

-- Workers that were started as one team share a run even if one ends before another begins.
-- Whoever begins a run is the only one alive, so it is the one that gets the held items.
function ops.join(joiner)
  for name, value in pairs(joiner.identity) do call("HSETNX", META, name, value) end
  -- This worker may store what a worker of an older format would misread.
  if (tonumber(stored_meta.format) or math.huge) < joiner.identity.format then
    call("HSET", META, "format", joiner.identity.format)
  end
  local is_first = call("ZCARD", WORKERS) == 0 and stored_meta.team ~= joiner.team
  if is_first then begin_run(joiner) end
  if meta.order == 0 then call("HSET", TOTALS, joiner.from_the_start, 1) end
  if joiner.retry_failed and tonumber(stored_meta.retried_in) ~= meta.run then
    call("HSET", META, "retried_in", meta.run)
    call("SUNIONSTORE", RETRYING, FAILED)
  end
  call("ZADD", WORKERS, now + caller.lease, me)
  call("HSET", JOINED, me, "open")
  call("SADD", SEEDING, me)
  return { meta = read_hash(META), run = meta.run, held = is_first and read_hash(HELD) or {} }
end

function ops.try_lock(name)
  local holder = call("HGET", LOCKS, name)
  if holder and holder ~= me and call("ZSCORE", WORKERS, holder) then return false end
  call("HSET", LOCKS, name, me)
  return true
end

function ops.unlock(name)
  if call("HGET", LOCKS, name) == me then call("HDEL", LOCKS, name) end
end

function ops.seeded()
  call("SREM", SEEDING, me)
end

-- A worker may have about twice as many leases as one that is asking for more.
local function fair_share(held)
  local _, least = first(IDLE)
  return least and 2 * math.floor(least) + 2 - held or math.huge
end

local function pages_left()
  return caller.max_pages and caller.max_pages - meta.pages_spent or math.huge
end

-- A worker that meets a suspect gets no other page until it holds no lease. What pages wait for,
-- which is transient and comes first, it gets all the same.
local function grant_up_to(count, pages, to_busy_hosts, held)
  local requests = {}
  if held == 0 then
    call("HDEL", ALONE, me)
  elseif call("HEXISTS", ALONE, me) == 1 then
    pages = 0
  end
  while #requests < count do
    local key = next_request()
    if not key then break end
    local record = record_of(key)
    local most = host_named(record.host).in_flight > 0 and math.min(pages, to_busy_hosts) or pages
    if not record.transient and #requests >= most then break end
    local is_suspect = (record.deaths or 0) >= caller.suspect_deaths
    if is_suspect and held + #requests > 0 then break end
    requests[#requests + 1] = grant(record)
    if is_suspect then
      call("HSET", ALONE, me, key)
      break
    end
  end
  return requests
end

-- `finished` of the caller's leases only wait for its next commit. `has_news` is true if it
-- has changed anything; without news a call wakes nobody, or two workers would do so for ever.
function ops.lease(wanted, pages, reserved, held, finished, has_news)
  call("ZREM", IDLE, me)
  promote_what_is_due()
  local share = fair_share(held)
  local allowed = math.min(pages, share, pages_left() - call("HLEN", SLOTS))
  local requests = grant_up_to(wanted, allowed, wanted - reserved, held)
  place_changed_hosts()

  local wake_at = next_due()
  local exhausted = meta.pending == 0 and call("HLEN", LEASES) == finished
    and call("EXISTS", SEEDING, RETRYING) == 0
  local gave_way = share < pages and #requests >= share
  if (exhausted and finished == 0) or pages_left() <= 0 then
    if has_news then wake(call("ZCARD", IDLE)) end
  elseif (has_news or gave_way or #requests > 0) and (wake_at or first(READY)) then
    wake(1)
  end
  if #requests < pages then -- the fraction lets equals take turns
    call("ZADD", IDLE, held + #requests + now / 1e10, me)
  end
  return {
    requests = requests,
    pending = meta.pending,
    wake_in = wake_at and math.max(0, wake_at - now) or false,
    exhausted = exhausted,
    out_of_pages = pages_left() <= 0,
  }
end
