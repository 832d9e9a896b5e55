-- This warehouse's id in exports. A lost warehouse loses it too, so that its successor cannot overwrite its export.
CREATE TABLE machine (id VARCHAR NOT NULL, created_at TIMESTAMP NOT NULL);

-- One row before each export. A manifest with any other token was written by a copy of this warehouse.
CREATE TABLE exports (token VARCHAR NOT NULL, started_at TIMESTAMP NOT NULL);

-- The export of each other machine that was last merged.
CREATE TABLE fleet_machines (id VARCHAR NOT NULL, exported_at TIMESTAMP NOT NULL, manifest VARCHAR NOT NULL);

-- Where other machines keep a repository.
CREATE TABLE fleet_folders (
    repo VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,  -- checkout, worktree or glob
    path VARCHAR NOT NULL
);
