-- ARGV: a position. Returns 1 if its turn has ended in a purchase.
return redis.call('ZSCORE', used, ARGV[1]) and 1 or 0
