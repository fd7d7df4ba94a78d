-- The warehouse listens on the channel "orders".
CREATE FUNCTION announce_order() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('orders', NEW.id || ' ' || NEW.status);
    RETURN NULL;
END;
$$;

CREATE TRIGGER announce AFTER INSERT OR UPDATE OF status ON orders
    FOR EACH ROW EXECUTE FUNCTION announce_order();
