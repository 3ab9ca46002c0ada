-- Gives up a claim that will not reach the ledger. A claim that another of the
-- buyer's requests made is left alone.
-- ARGV: buyer, reservation id. Returns 1 if it removed the claim.
local _, id = read_claim(redis.call('HGET', claims, ARGV[1]))
if id ~= ARGV[2] then
  return 0
end
drop_claims({ARGV[1]})
return 1
