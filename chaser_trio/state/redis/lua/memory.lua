-- What workers remember together, apart from requests: cookies, records, claims, quotas, held items
-- and totals.

local JARS = key_of("jars") -- a jar's name -> for a site's own, how often any of the site's changed
local CLAIMS = key_of("claims") -- bucket -> a list of { value, owner }, oldest first
local HELD = key_of("held") -- an id that sorts by age -> item
local TOTALS = key_of("totals") -- name -> count

local function jar_of(site)
  return key_of("jar:" .. site) -- a cookie's id -> JSON
end

local function quota_named(name)
  return key_of("quota:" .. name) -- holder -> amount; the field "" has the total
end

local function site_in(jar_name)
  return jar_name:match("^[^ ]*")
end

local function jar_version(name)
  return tonumber(call("HGET", JARS, site_in(name)) or 0)
end

-- Set each field of a hash, or delete it if its value is false.
local function update(hash, fields)
  for field, value in pairs(fields) do
    if value then call("HSET", hash, field, value) else call("HDEL", hash, field) end
  end
end

function ops.jar(site)
  return { jar_version(site), call("HVALS", jar_of(site)) }
end

function ops.put_cookies(site, cookies)
  update(jar_of(site), cookies)
  call("HSETNX", JARS, site, 0)
  call("HINCRBY", JARS, site_in(site), 1)
end

function ops.forget_jars(prefix)
  for _, name in ipairs(call("HKEYS", JARS)) do
    if name:find(" " .. prefix, 1, true) then
      call("DEL", jar_of(name))
      call("HDEL", JARS, name)
    end
  end
end

function ops.record(kind, name)
  return call("HGET", key_of("records:" .. kind), name)
end

function ops.put_records(kind, values)
  update(key_of("records:" .. kind), values)
end

-- One step of a scan of all jars. Returns the next cursor, and the cookies by site.
function ops.some_cookies(cursor)
  local step, jars = call("HSCAN", JARS, cursor, "COUNT", BATCH), {}
  for site in pairs(as_table(step[2])) do jars[site] = call("HVALS", jar_of(site)) end
  return { step[1], jars }
end

local function claim(bucket, value, owner, earlier)
  local entries = load(CLAIMS, bucket) or {}
  for _, entry in ipairs(entries) do
    if entry[2] ~= owner then earlier[#earlier + 1] = entry[1] end
    if entry[1] == value then return end
  end
  entries[#entries + 1] = { value, owner }
  save(CLAIMS, bucket, entries)
end

function ops.claim(owner, claims)
  local answers = {}
  for i, each in ipairs(claims) do
    answers[i] = {}
    for _, bucket in ipairs(each[1]) do claim(bucket, each[2], owner, answers[i]) end
  end
  return answers
end

function ops.take(name, holder, amount, limit)
  local quota = quota_named(name)
  local total, had = unpack(call("HMGET", quota, "", holder))
  local used = (total or 0) - (had or 0)
  local taken = math.max(0, math.min(amount, limit - used))
  if taken > 0 then call("HSET", quota, holder, taken, "", used + taken) end
  return { taken, math.max(0, limit - used - taken) }
end

-- They come with the ends of their pages, which are void if the caller has lost its leases.
function ops.add_totals(counts)
  if caller.expired then return end
  for name, count in pairs(counts) do call("HINCRBY", TOTALS, name, count) end
end

function ops.totals()
  return read_hash(TOTALS)
end

function ops.forget_totals(names)
  call("HDEL", TOTALS, unpack(names))
end

function ops.outcomes()
  return read_hash(BY_OUTCOME)
end

function ops.hold(items)
  update(HELD, items)
end
