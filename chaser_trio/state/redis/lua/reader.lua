-- The end of the script that only reads. ARGV[1] is an operation's name and arguments, in JSON.

function ops.entry(key)
  local record = record_of(key)
  return record and not record.transient and record
end

local function entries(keys)
  local found = {}
  for _, key in ipairs(keys) do found[#found + 1] = ops.entry(key) or nil end
  return found
end

function ops.entries(url)
  local keys = call("ZRANGEBYLEX", VARIANTS, "[" .. url .. " ", "(" .. url .. "!")
  table.insert(keys, 1, url)
  return entries(keys)
end

function ops.failures(limit)
  return entries(call("SRANDMEMBER", FAILED, limit))
end

local request = cjson.decode(ARGV[1])
return cjson.encode(ops[request[1]](unpack(request, 2)))
