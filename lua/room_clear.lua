-- Replaces a line with an empty one. A missing line would be restored.
-- ARGV: the new line's epoch. Returns 1.
if redis.call('HGET', line, 'epoch') ~= ARGV[1] then
  begin_line(ARGV[1])
end
return 1
