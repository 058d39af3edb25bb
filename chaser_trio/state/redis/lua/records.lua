-- One record for each request, and the tallies that follow from them.

local URLS = key_of("urls") -- key -> record
local VARIANTS = key_of("variants") -- the keys that are more than a URL, sorted
local FAILED = key_of("failed") -- their keys
local BY_OUTCOME = key_of("by-outcome") -- "state reason" -> count
local BY_HOST = key_of("by-host") -- "state host" -> count
local BY_CALLBACKS = key_of("by-callbacks") -- "state callbacks" -> count

-- A record is stored as a list. Only one that may be sent again keeps the fields after `parent`.
local FIELDS = {
  "state", "reason", "status", "detail", "url", "host", "depth", "parent",
  "order", "rank", "added", "packed", "callbacks", "transient", "deaths",
}
local LASTING_FIELDS = 8

local tallies = { [BY_OUTCOME] = {}, [BY_HOST] = {}, [BY_CALLBACKS] = {} }
local skipped = {} -- this call's change in refusals, by reason

local function add(counts, name, amount)
  counts[name] = (counts[name] or 0) + amount
end

local function tally(record, amount)
  if record.transient then return end
  local state = record.state .. " "
  add(tallies[BY_OUTCOME], state .. record.reason, amount)
  add(tallies[BY_HOST], state .. record.host, amount)
  if record.state == "refused" then
    add(skipped, record.reason, amount)
  elseif record.callbacks and (record.state == "pending" or record.state == "failed") then
    add(tallies[BY_CALLBACKS], state .. record.callbacks, amount)
  end
end

local function save_tallies()
  for hash, changes in pairs(tallies) do
    for name, amount in pairs(changes) do
      if amount ~= 0 and call("HINCRBY", hash, name, amount) == 0 then call("HDEL", hash, name) end
    end
  end
end

local function as_record(key, values)
  local record = { key = key }
  for i, name in ipairs(FIELDS) do record[name] = values[i] or false end
  return record
end

local function record_of(key)
  local values = load(URLS, key)
  return values and as_record(key, values)
end

local function put(record)
  local may_be_sent = record.state == "pending" or record.state == "failed"
  local values = {}
  for i = 1, may_be_sent and #FIELDS or LASTING_FIELDS do values[i] = record[FIELDS[i]] or false end
  save(URLS, record.key, values)
  tally(record, 1)
  if record.state == "failed" then call("SADD", FAILED, record.key) end
  if record.key:find(" ", 1, true) and not record.transient then
    call("ZADD", VARIANTS, 0, record.key)
  end
end

-- Call before a record is changed or replaced.
local function retract(record)
  tally(record, -1)
  if record.state == "failed" then call("SREM", FAILED, record.key) end
end

local function erase(record)
  retract(record)
  call("HDEL", URLS, record.key)
  call("ZREM", VARIANTS, record.key)
end

local function conclude(record, outcome)
  record.state, record.reason, record.status, record.detail = unpack(outcome)
  put(record)
end
