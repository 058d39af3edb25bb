-- The steps to format 3, which migration.py takes while no older worker is alive. A step of a scan
-- returns the next cursor, and what it has found.

local migration = {}

-- Format 1 filed a domain cookie under its host-only twin's id.
function migration.refile_cookies(cursor)
  local step = call("HSCAN", JARS, cursor, "COUNT", BATCH)
  for site in pairs(as_table(step[2])) do
    for id, cookie in pairs(read_hash(jar_of(site))) do
      if id:sub(1, 1) == "[" and cookie:find('"host_only": ?false') then
        update(jar_of(site), { [id] = false, ["." .. id] = cookie })
      end
    end
  end
  return { step[1], {} }
end

function migration.some_records(cursor)
  local step, found = call("HSCAN", URLS, cursor, "COUNT", BATCH), {}
  for key, stored in pairs(as_table(step[2])) do
    local record = as_record(key, cmsgpack.unpack(stored))
    if not record.transient then found[#found + 1] = record end
  end
  return { step[1], found }
end

local function move(standing, key, new_key, packed)
  for _, each in ipairs({ key, new_key }) do
    local worker = call("HGET", LEASES, each)
    if worker then remove_worker(worker, true) end
  end
  local record, holder = record_of(key), record_of(new_key)
  if not record or (holder and standing[holder.state] >= standing[record.state]) then return end
  if holder then erase(holder) end
  if holder and holder.state == "redirected" then record.parent = holder.parent end
  if record.state == "pending" then dequeue(record) end
  erase(record)
  record.url, record.key, record.packed = record.url or key, new_key, packed
  put(record)
  if record.state == "pending" then enqueue(record) end
end

-- See rekeying.py.
function migration.move(moves, standing)
  for _, each in ipairs(moves) do move(standing, unpack(each)) end
end

-- A parent that has no record under its key has moved.
function migration.follow_parents(new_parents)
  for key, parent in pairs(new_parents) do
    local record = record_of(key)
    if record and record.parent and not record_of(record.parent) then
      retract(record)
      record.parent = parent
      put(record)
    end
  end
end
