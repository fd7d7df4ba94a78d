DROP TABLE order_items, orders;
DROP TYPE order_status;
