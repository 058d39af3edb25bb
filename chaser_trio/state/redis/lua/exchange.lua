-- The end of the script that workers run. ARGV[2] is a list of operations, each a name and its
-- arguments, and the answer has the result of the last.
--
-- A worker numbers its calls. One that is repeated, because its answer was lost, gets that answer
-- again. A gap means that the server has lost calls, and nothing is done until the worker knows.

local CALLS = key_of("calls") -- worker -> the number of its latest call
local ANSWERS = key_of("answers") -- worker -> the answer to that call

local function host_news()
  local news = {}
  for name, host in pairs(hosts) do
    local is_of_this_run = host.run == meta.run
    news[name] = { host.pace, host.version, is_of_this_run, host.site, jar_version(host.site) }
  end
  return news
end

local function save_all()
  save_hosts()
  save_tallies()
  save_meta()
end

local function perform(operations)
  local result
  for _, operation in ipairs(operations) do
    result = ops[operation[1]](unpack(operation, 2))
  end
  return result or false
end

local function exchange(operations)
  local latest = tonumber(call("HGET", CALLS, me) or 0)
  if caller.number <= latest then return call("HGET", ANSWERS, me) end
  if caller.number > latest + 1 and not caller.recovering then
    return cjson.encode({ lost_after = latest })
  end
  local expired = not renew() and caller.number > 1
  expire_leases()
  if caller.recovering then remove_worker(me, false) end
  expired = expired or caller.recovering
  caller.expired = expired
  if expired and operations[#operations][1] == "lease" then -- it has yet to end its old leases
    operations[#operations] = { "lease", 0, 0, 0, 0, 0, true }
  end
  local result = perform(operations)
  if expired then call("ZADD", WORKERS, now + caller.lease, me) end
  save_all()
  local answer = cjson.encode({
    result = result, expired = expired, skipped = skipped, duplicates = duplicates,
    hosts = host_news(),
  })
  call("HSET", CALLS, me, caller.number)
  call("HSET", ANSWERS, me, answer)
  return answer
end

-- These take no number: they are as good done twice as once.
local unnumbered_calls = { survey = ops.survey }

-- Once a worker has joined, the format is raised, and a slower one has nothing left to migrate.
function unnumbered_calls.migrate(step, ...)
  if tonumber(stored_meta.format) >= 3 then return { "0", {} } end
  local result = migration[step](...)
  save_all()
  return result
end

local function is_known()
  return call("HEXISTS", CALLS, me) == 1
end

function unnumbered_calls.beat()
  if not is_known() then return end
  renew()
  save_meta()
end

function unnumbered_calls.leave()
  if not is_known() then return end
  renew()
  remove_worker(me, false)
  call("HDEL", CALLS, me)
  call("HDEL", ANSWERS, me)
  save_all()
  wake(call("ZCARD", IDLE))
end

if caller.number then return exchange(cjson.decode(ARGV[2])) end
return cjson.encode(unnumbered_calls[ARGV[2]](unpack(cjson.decode(ARGV[3] or "[]"))) or false)
