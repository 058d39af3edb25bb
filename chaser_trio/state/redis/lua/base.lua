-- The files of this folder are joined into one script, this one first; server.py has the
-- order. Each adds to `ops`, the operations that a caller may name. An absent value is `false`.
--
-- KEYS[1] is the crawl's `meta` hash. All other keys share its prefix, and so its cluster slot.

local call = redis.call
local ops = {}

local META = KEYS[1]
local prefix = META:sub(1, -#"meta" - 1)

local function key_of(name)
  return prefix .. name
end

-- Decimal text that loses nothing. Lua and cjson keep only 14 digits.
local function exact(number)
  return string.format("%.17g", number)
end

local function load(hash, field)
  local stored = call("HGET", hash, field)
  return stored and cmsgpack.unpack(stored)
end

local function save(hash, field, value)
  call("HSET", hash, field, cmsgpack.pack(value))
end

-- Redis lists a hash as field, value, field, value.
local function as_table(flat)
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function read_hash(hash)
  return as_table(call("HGETALL", hash))
end

-- The lowest member of a sorted set, and its score.
local function first(sorted_set)
  local found = call("ZRANGE", sorted_set, 0, 0, "WITHSCORES")
  return found[1], found[2] and tonumber(found[2])
end
