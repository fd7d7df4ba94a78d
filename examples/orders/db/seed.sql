INSERT INTO products (sku, name, price_cents, stock) VALUES
    ('kettle', 'Stovetop kettle', 4500, 3),
    ('mug', 'Stoneware mug', 1200, 40),
    ('tea', 'Assam, 250 g', 850, 100);
