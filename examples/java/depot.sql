CREATE TABLE stock (id integer PRIMARY KEY, item text NOT NULL, count integer NOT NULL);
INSERT INTO stock VALUES (1, 'kettle', 11), (2, 'notebook', 80), (3, 'umbrella', 7);
