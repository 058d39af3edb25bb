-- Who calls and when, and the few facts that hold for the whole crawl.

-- The worker's name and lease, the call's number, whether it is recovering, and
-- `script_constants` in forms.py.
local caller = cjson.decode(ARGV[1])
local me = caller.name

local time = call("TIME")
local now = time[1] + time[2] / 1e6

local stored_meta = read_hash(META)
local meta = {
  order = 0, -- of arrival, of the latest request
  pending = 0,
  turn = 0, -- of the host that became ready last
  run = 0, -- a run lasts while some worker is alive
  pages_spent = 0, -- in this run
  quiet_until = 0, -- hosts may have had requests up to then that nothing here knows of
}
for name in pairs(meta) do meta[name] = tonumber(stored_meta[name] or 0) end

local function save_meta()
  for name, value in pairs(meta) do
    if value ~= tonumber(stored_meta[name]) then call("HSET", META, name, value) end
  end
end
