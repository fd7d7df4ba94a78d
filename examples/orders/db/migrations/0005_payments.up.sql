CREATE TABLE payments (
    order_id  bigint PRIMARY KEY REFERENCES orders,
    charge_id text NOT NULL,
    paid_at   timestamptz NOT NULL
);
