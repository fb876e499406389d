-- Exchanges that are alike in all that a rate depends on, counted together.
-- `intake` is the run that first saw them; the mode columns are comma-separated names.
CREATE TABLE monitor_groups (
    id INTEGER PRIMARY KEY,
    week TEXT NOT NULL,
    intake INTEGER NOT NULL,
    category TEXT NOT NULL,
    prompt_version TEXT NOT NULL,
    checked TEXT NOT NULL,
    failed TEXT NOT NULL,
    minor TEXT NOT NULL,
    exchanges INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    UNIQUE (week, intake, category, prompt_version, checked, failed, minor)
);

-- One row an exchange, with no text. `at` is in microseconds since 1970, UTC.
-- It is known again by either hash: of its id and text, or of the whole record.
CREATE TABLE monitor_exchanges (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    identity INTEGER NOT NULL,
    record INTEGER NOT NULL,
    grp INTEGER NOT NULL,
    intake INTEGER NOT NULL,
    last_intake INTEGER NOT NULL,
    UNIQUE (at, identity),
    UNIQUE (at, record)
);

CREATE TABLE monitor_intakes (
    id INTEGER PRIMARY KEY,
    threshold REAL NOT NULL
);

-- `control`: the baseline's own reply, put in production's place, seemed to drift.
CREATE TABLE monitor_replays (
    exchange INTEGER PRIMARY KEY,
    baseline TEXT NOT NULL,
    similarity REAL,
    drifted INTEGER NOT NULL,
    control INTEGER NOT NULL
);

-- The only text that is kept. `source` is 'checks' or 'drift'.
CREATE TABLE monitor_flags (
    exchange INTEGER NOT NULL,
    source TEXT NOT NULL,
    at INTEGER NOT NULL,
    flag TEXT NOT NULL,
    name TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (exchange, source)
);
CREATE INDEX monitor_flags_by_age ON monitor_flags (at);

CREATE TABLE monitor_marks (
    exchange INTEGER PRIMARY KEY,
    created REAL NOT NULL,
    checks TEXT NOT NULL
);

CREATE TABLE monitor_posts (
    week TEXT PRIMARY KEY
);
