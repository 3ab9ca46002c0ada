-- Shared by the waiting room's scripts. Each person has a number, in order of
-- arrival. The gateways turn numbers into positions; the rest is in positions.
--
-- line    a hash: epoch names this line; joined is how many numbers are out;
--         drawn, once the sale has opened, is how many of them are shuffled;
--         positions below head have been called, and those below tail have lapsed;
--         clock (ms) runs only while turns can be used; paid is the time on it up
--         to which the admission rate is spent; missed counts lapses since a purchase;
--         stepped is when the clock last ran, started when a caller last saw the sale begun;
--         turns below kept have waited out a sell-out, which ends those that were used
-- places  a hash from each person to their number
-- calls   a list of "clock head", one for each group that still has its turn
-- used    the positions in those groups that have bought
-- recent  the same by time, while the callers' stock figures may still count their units
local line, places, calls, used, recent = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]

local function begin_line(epoch)
  redis.call('UNLINK', line, places, calls, used, recent)
  redis.call('HSET', line, 'epoch', epoch)
end

