-- Version 2: accounts, the audit trail, amendments, several destinations and quality statistics.

ALTER TABLE studies ADD COLUMN archived INTEGER NOT NULL DEFAULT 0;   -- backfilled, so not on the live list
ALTER TABLE studies ADD COLUMN study_date TEXT NOT NULL DEFAULT '';   -- derived: YYYYMMDD, then the time
ALTER TABLE studies ADD COLUMN patient_id TEXT;                       -- derived: NULL for a placeholder
DROP INDEX worklist;
CREATE INDEX worklist ON studies (place, score DESC, key, kind, level, flagged, findings, received, study_date, search);
CREATE INDEX studies_by_date ON studies (study_date);
CREATE INDEX studies_of_patient ON studies (patient_id) WHERE patient_id IS NOT NULL;

-- Derived: the words of `studies.search`. Unlike a full-text index, this table keeps no trace of a deleted row.
CREATE TABLE search_words (
    word TEXT NOT NULL,
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    PRIMARY KEY (word, study)
) WITHOUT ROWID;
CREATE INDEX words_of_study ON search_words (study);

-- Triggers maintain the counts, because every worklist page shows them.
DROP INDEX tallies;
CREATE TABLE study_counts (
    place INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (place, flagged)
) WITHOUT ROWID;
INSERT INTO study_counts SELECT place, flagged, count(*) FROM studies GROUP BY place, flagged;
CREATE TRIGGER count_inserted_study AFTER INSERT ON studies BEGIN
    INSERT INTO study_counts VALUES (new.place, new.flagged, 1)
        ON CONFLICT (place, flagged) DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER count_updated_study AFTER UPDATE OF place, flagged ON studies BEGIN
    UPDATE study_counts SET count = count - 1 WHERE place = old.place AND flagged = old.flagged;
    INSERT INTO study_counts VALUES (new.place, new.flagged, 1)
        ON CONFLICT (place, flagged) DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER count_deleted_study AFTER DELETE ON studies BEGIN
    UPDATE study_counts SET count = count - 1 WHERE place = old.place AND flagged = old.flagged;
END;

ALTER TABLE images ADD COLUMN instance_uid TEXT;
UPDATE images SET instance_uid = nullif(json_extract(header, '$.instance_uid'), '');
CREATE INDEX images_by_instance ON images (instance_uid, study);
CREATE INDEX images_by_digest ON images (study, digest);

-- SHA-256 digests of the study and instance UIDs that rejection notes named.
CREATE TABLE rejected_instances (uid_digest TEXT PRIMARY KEY) WITHOUT ROWID;

-- The drawings are large and the worklist does not need them. `record` keeps each heat map's image.
ALTER TABLE readings ADD COLUMN drawings TEXT NOT NULL DEFAULT '{}';
UPDATE readings SET
    drawings = json_object('heatmaps', json_extract(record, '$.heatmaps')),
    record = json_set(record, '$.heatmaps', json((
        SELECT json_group_object(json_extract(value, '$.finding'), json_extract(value, '$.image'))
        FROM json_each(record, '$.heatmaps')
    )))
WHERE json_type(record, '$.heatmaps') = 'array';

ALTER TABLE reviews ADD COLUMN version INTEGER;                           -- the study's, when it was signed
ALTER TABLE reviews ADD COLUMN codes TEXT;                                -- NULL for reviews of version 1
ALTER TABLE reviews ADD COLUMN agreement TEXT NOT NULL DEFAULT '{}';
ALTER TABLE reviews ADD COLUMN header TEXT NOT NULL DEFAULT '{}';         -- whom it was signed for
ALTER TABLE reviews ADD COLUMN document_uid TEXT;
ALTER TABLE reviews ADD COLUMN predecessor_uids TEXT NOT NULL DEFAULT '[]';
ALTER TABLE reviews ADD COLUMN withdrawn REAL;
ALTER TABLE reviews ADD COLUMN withdrawn_by TEXT;
ALTER TABLE reviews ADD COLUMN withdrawal_reason TEXT;

-- Derived. A row identifies no patient and outlives its study, so that retention keeps the baseline.
CREATE TABLE study_statistics (
    study INTEGER PRIMARY KEY,
    received REAL NOT NULL,
    draft_seconds REAL NOT NULL,
    urgent_review_seconds REAL,
    refused INTEGER NOT NULL,
    findings TEXT NOT NULL,
    agreement TEXT NOT NULL
);
CREATE INDEX statistics_by_time ON study_statistics (received);

CREATE TABLE users (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    password_hash TEXT,
    subject TEXT UNIQUE,                      -- OpenID Connect issuer and subject
    disabled INTEGER NOT NULL DEFAULT 0,
    generation INTEGER NOT NULL DEFAULT 0,    -- incremented to end the account's sessions
    created REAL NOT NULL
);

CREATE TABLE tokens (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    user INTEGER NOT NULL REFERENCES users,
    digest TEXT NOT NULL UNIQUE,
    label TEXT NOT NULL,
    created REAL NOT NULL
);

CREATE TABLE audit_events (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    user TEXT NOT NULL,
    role TEXT,
    action TEXT NOT NULL,
    study TEXT,
    outcome TEXT NOT NULL,
    address TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_study ON audit_events (study) WHERE study IS NOT NULL;
CREATE INDEX audit_by_user ON audit_events (user COLLATE NOCASE);
CREATE TRIGGER forbid_audit_update BEFORE UPDATE ON audit_events BEGIN
    SELECT raise(ABORT, 'the audit trail is append-only');
END;
CREATE TRIGGER forbid_audit_delete BEFORE DELETE ON audit_events BEGIN
    SELECT raise(ABORT, 'the audit trail is append-only');
END;

DROP INDEX undelivered;
ALTER TABLE deliveries RENAME TO deliveries_1;
CREATE TABLE deliveries (
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    destination TEXT NOT NULL DEFAULT 'pacs',
    version INTEGER NOT NULL,                 -- the study's, when this document was queued
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    due REAL NOT NULL,
    last_document TEXT,                       -- what was last sent, so that it can be withdrawn
    PRIMARY KEY (study, destination)
);
INSERT INTO deliveries (study, version, state, attempts, error, due)
    SELECT study, version, state, attempts, error, due FROM deliveries_1;
DROP TABLE deliveries_1;
CREATE INDEX deliveries_due ON deliveries (destination, due) WHERE state != 'delivered';
CREATE TABLE destinations (name TEXT PRIMARY KEY, rule TEXT NOT NULL, uploads INTEGER NOT NULL);

-- No foreign key, so that a deleted study is not pulled again.
CREATE TABLE pulled_studies (
    source TEXT NOT NULL,
    uid_digest TEXT NOT NULL,
    instance_count INTEGER NOT NULL,
    PRIMARY KEY (source, uid_digest)
);
CREATE TABLE pull_cursors (source TEXT PRIMARY KEY, polled_through TEXT NOT NULL);
