DROP FUNCTION announce_order CASCADE;
