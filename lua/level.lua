-- Reads a SKU's figures for a caller that can only send scripts.
-- KEYS[1] the SKU's level in the view; ARGV the fields. Returns their values.
return redis.call('HMGET', KEYS[1], unpack(ARGV))
