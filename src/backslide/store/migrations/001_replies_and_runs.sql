CREATE TABLE replies (
    key TEXT PRIMARY KEY,
    created REAL NOT NULL,
    reply TEXT NOT NULL
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    command TEXT NOT NULL,
    date TEXT NOT NULL,
    verdict TEXT NOT NULL,
    document BLOB NOT NULL
);
