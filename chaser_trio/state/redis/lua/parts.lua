-- How far each worker's files are committed. A position changes in the same call that ends the
-- pages before it, and only while the worker has its leases, so the two always agree.

local function positions_of(worker)
  return key_of("positions:" .. worker) -- a store's name -> JSON
end

local function finished_of(worker)
  return key_of("finished:" .. worker) -- the stores whose parts need nothing more
end

-- If the worker has lost leases, some of what it wrote is void. Then nothing is committed, and the
-- answer has the positions to go back to. `first` stand in for those that the server has lost.
function ops.checkpoint(checkpoint)
  if caller.expired or checkpoint.void then
    for name, position in pairs(checkpoint.first) do
      call("HSETNX", positions_of(me), name, position)
    end
    return read_hash(positions_of(me))
  end
  update(positions_of(me), checkpoint.positions)
  call("DEL", finished_of(me))
  call("HSET", JOINED, me, checkpoint.last and "closed" or "open")
  ops.hold(checkpoint.held)
end

function ops.strangers(workers)
  local found = {}
  for _, worker in ipairs(workers) do
    if call("HEXISTS", JOINED, worker) == 0 then found[#found + 1] = worker end
  end
  return found
end

function ops.has_other_workers()
  return call("ZCARD", WORKERS) > 1
end

-- False while the worker may still commit. One that was killed a moment ago counts as alive, but
-- has nothing more to commit if the crawl is over.
function ops.left_by(worker)
  local closed = call("HGET", JOINED, worker) == "closed"
  local is_over = meta.pending == 0 and call("EXISTS", LEASES, RETRYING) == 0
    and call("SISMEMBER", SEEDING, worker) == 0
  if call("ZSCORE", WORKERS, worker) and not (closed or is_over) then return false end
  local positions = read_hash(positions_of(worker))
  for _, name in ipairs(call("SMEMBERS", finished_of(worker))) do positions[name] = nil end
  return { positions = positions, closed = closed }
end

function ops.mark_finished(worker, names)
  for _, name in ipairs(names) do call("SADD", finished_of(worker), name) end
end
