-- Version 3. Several homes may name one file, which counts once and goes with the last of them.
CREATE INDEX file_homes ON homes (file, node);
DROP TRIGGER home_added;
DROP TRIGGER home_removed;
CREATE TRIGGER home_added AFTER INSERT ON homes
WHEN NOT EXISTS (SELECT 1 FROM homes WHERE file = NEW.file AND node = NEW.node AND id != NEW.id)
BEGIN UPDATE nodes SET bytes = bytes + NEW.bytes WHERE id = NEW.node; END;
CREATE TRIGGER home_removed AFTER DELETE ON homes
WHEN NOT EXISTS (SELECT 1 FROM homes WHERE file = OLD.file AND node = OLD.node)
BEGIN UPDATE nodes SET bytes = bytes - OLD.bytes WHERE id = OLD.node; END;

-- `number` is the version that users see. Unlike `version`, it stays when blocks only move.
ALTER TABLE tables ADD COLUMN number INTEGER NOT NULL DEFAULT 1;
ALTER TABLE tables ADD COLUMN made_by TEXT NOT NULL DEFAULT '';
ALTER TABLE tables ADD COLUMN made REAL;
-- How many earlier versions to keep. Each is a table in no caslib, which is `kept_for` the current one.
ALTER TABLE tables ADD COLUMN keep INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tables ADD COLUMN kept_for INTEGER;
CREATE INDEX kept_versions ON tables (kept_for, number) WHERE kept_for IS NOT NULL;

-- The batches of rows that a table has taken, in order.
CREATE TABLE batches (
    table_id INTEGER NOT NULL,
    batch TEXT NOT NULL,
    turn INTEGER NOT NULL,
    PRIMARY KEY (table_id, batch)
) WITHOUT ROWID;
CREATE INDEX batch_turns ON batches (table_id, turn);

CREATE TRIGGER batches_removed AFTER DELETE ON tables
BEGIN DELETE FROM batches WHERE table_id = OLD.id; END;

-- The latest changes to global tables.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    user TEXT NOT NULL,
    pid INTEGER NOT NULL,
    session TEXT NOT NULL,
    action TEXT NOT NULL,
    caslib TEXT NOT NULL,
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    rows INTEGER                    -- NULL if it was dropped
);

-- Files that hold some of a table's columns as one matrix. Any may go at any time, since it can be written again.
CREATE TABLE matrices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    table_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    version INTEGER NOT NULL,
    key TEXT,                       -- what was asked for; NULL once it is to go
    shape TEXT NOT NULL,            -- JSON
    node INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    file TEXT NOT NULL,
    place BLOB NOT NULL             -- MessagePack
);
CREATE TRIGGER matrix_added AFTER INSERT ON matrices
BEGIN UPDATE nodes SET bytes = bytes + NEW.bytes WHERE id = NEW.node; END;
CREATE TRIGGER matrix_removed AFTER DELETE ON matrices
BEGIN UPDATE nodes SET bytes = bytes - OLD.bytes WHERE id = OLD.node; END;
