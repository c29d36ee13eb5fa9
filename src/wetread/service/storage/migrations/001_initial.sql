-- Version 1. Times are seconds since 1970.

-- Rows are short because worklist queries scan this table.
CREATE TABLE studies (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    grouping TEXT NOT NULL,               -- the Study Instance UID, or else a digest of the files
    received REAL NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,   -- counts every change that a reviewer must have seen
    due REAL,                             -- when to read it; NULL once its reading is up to date
    claimed INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,  -- readings that began and never ended
    deliver INTEGER NOT NULL DEFAULT 0,
    -- The remaining columns are derived from the other tables: see studies/triage.py.
    place INTEGER NOT NULL DEFAULT 0,
    score REAL NOT NULL DEFAULT 0,
    level TEXT,
    flagged INTEGER NOT NULL DEFAULT 0,
    findings INTEGER NOT NULL DEFAULT 0,  -- a bit for each present or uncertain observation
    search TEXT NOT NULL DEFAULT '',
    UNIQUE (kind, grouping)
);
CREATE INDEX worklist ON studies (place, score DESC, key, kind, level, flagged, findings, received, search);
CREATE INDEX tallies ON studies (place, flagged);
CREATE INDEX unread ON studies (due) WHERE due IS NOT NULL;
CREATE INDEX begun ON studies (attempts) WHERE claimed;

CREATE TABLE images (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    file TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    header TEXT NOT NULL
);
CREATE INDEX images_of_study ON images (study);

-- Every reading is kept, so that a review can name the draft that it began from.
CREATE TABLE readings (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    time REAL NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX readings_of_study ON readings (study);

CREATE TABLE reviews (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    reading INTEGER NOT NULL,
    time REAL NOT NULL,
    reviewer TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX reviews_of_study ON reviews (study);

CREATE TABLE deliveries (
    study INTEGER PRIMARY KEY REFERENCES studies ON DELETE CASCADE,
    version INTEGER NOT NULL,             -- the study's, when this document was queued
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    due REAL NOT NULL
);
CREATE INDEX undelivered ON deliveries (state, due);
