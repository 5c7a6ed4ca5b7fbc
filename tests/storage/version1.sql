-- A broker.db of format version 1, which every later version must open. Never change it.
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = 1162631234;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE journal (id INTEGER PRIMARY KEY, changes BLOB);
CREATE TABLE messages (id INTEGER PRIMARY KEY, topic BLOB, payload BLOB, properties BLOB,
    sender BLOB, sender_name BLOB, path BLOB, created_ms INT, expires_ms INT, qos INT,
    retain INT);
INSERT INTO messages VALUES(60, CAST('queue/a' AS BLOB), CAST('at least once' AS BLOB),
    X'03000a746578742f706c61696e', X'', X'', X'', 1798230084912, 0, 1, 0);
INSERT INTO messages VALUES(62, CAST('work' AS BLOB), CAST('for the group' AS BLOB), X'', X'',
    X'', X'', 1798230084917, 0, 1, 0);
INSERT INTO messages VALUES(64, CAST('kept/folded' AS BLOB), CAST('in the tables' AS BLOB), X'',
    CAST('writer' AS BLOB), X'', X'', 1798230084917, 0, 1, 1);
INSERT INTO messages VALUES(65, CAST('kept/cleared' AS BLOB),
    CAST('cleared in the journal' AS BLOB), X'', CAST('writer' AS BLOB), X'', X'', 1798230084918,
    0, 1, 1);
INSERT INTO messages VALUES(66, CAST('later' AS BLOB), CAST('later' AS BLOB), X'',
    CAST('writer' AS BLOB), X'', X'', 1798230084918, 0, 1, 0);
INSERT INTO messages VALUES(67, CAST('queue/b' AS BLOB), CAST('exactly once' AS BLOB), X'', X'',
    X'', X'', 1798230084918, 0, 2, 0);
INSERT INTO messages VALUES(69, CAST('queue/will' AS BLOB), CAST('gone' AS BLOB), X'', X'', X'',
    X'', 1798230084918, 0, 1, 0);
CREATE TABLE sessions (id INTEGER PRIMARY KEY, name BLOB, username BLOB, acl BLOB, kind INT,
    source INT, user_id INT, expiry_s INT, left_ms INT);
INSERT INTO sessions VALUES(1, X'', X'', X'', 100, 0, 4030026058092167405, 0, 0);
INSERT INTO sessions VALUES(2, CAST('reader' AS BLOB), X'', X'', 0, 0, 0, 4294967295,
    1798230084911);
INSERT INTO sessions VALUES(3, CAST('$share/g/work' AS BLOB), X'', X'', 1, 6, 0, 4294967295,
    1798230084911);
INSERT INTO sessions VALUES(4, CAST('writer' AS BLOB), X'', X'', 0, 0, 0, 4294967295, 0);
INSERT INTO sessions VALUES(5, CAST('mortal' AS BLOB), X'', X'', 0, 0, 0, 0, 0);
CREATE TABLE subscriptions (id INTEGER PRIMARY KEY, filter BLOB, replay_after BLOB, session INT,
    options INT, identifier INT, replay_before INT);
INSERT INTO subscriptions VALUES(57, CAST('queue/#' AS BLOB), X'', 2, 2, 7, 0);
INSERT INTO subscriptions VALUES(58, CAST('$share/g/work' AS BLOB), X'', 2, 1, 0, 0);
CREATE TABLE deliveries (id INTEGER PRIMARY KEY, identifiers BLOB, session INT, message INT,
    [group] INT, packet_id INT, flags INT);
INSERT INTO deliveries VALUES(61, X'0b07', 2, 60, 0, 0, 17);
INSERT INTO deliveries VALUES(63, X'', 3, 62, 0, 0, 17);
INSERT INTO deliveries VALUES(68, X'0b07', 2, 67, 0, 0, 18);
CREATE TABLE receipts (id INTEGER PRIMARY KEY);
INSERT INTO receipts VALUES(262221);
CREATE TABLE retained (id INTEGER PRIMARY KEY);
INSERT INTO retained VALUES(64);
INSERT INTO retained VALUES(65);
CREATE TABLE delayed (id INTEGER PRIMARY KEY, due_ms INT);
INSERT INTO delayed VALUES(66, 4102444800000);
CREATE TABLE wills (id INTEGER PRIMARY KEY, message INT, delay_s INT, expiry_s INT);
INSERT INTO wills VALUES(5, 69, 0, -1);
-- Not yet folded: kept/cleared is deleted, and kept/recent is retained.
INSERT INTO journal VALUES(1, X'35413041');
INSERT INTO journal VALUES(2,
    X'1046230000000b6b6570742f726563656e740e696e20746865206a6f75726e616c0000000001000101154600000000');
COMMIT;
