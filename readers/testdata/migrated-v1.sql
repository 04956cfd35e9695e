-- migrated-v1.zip is the store that these statements left, in format 1. It is never written again.
CREATE STREAM pay (cents INT);
ALTER STREAM pay ADD note TEXT;
INSERT INTO pay VALUES (1500, 'a');
CREATE TRANSFORM t INTO big AS SELECT note, cents // 100 AS euros FROM pay WHERE euros >= 10;
CREATE MATERIALIZED VIEW large AS SELECT note, cents // 100 AS euros FROM pay WHERE euros >= 10;
CREATE STREAM logs (level TEXT, code INT);
INSERT INTO logs VALUES ('error', 500), ('ok', 200);
CREATE MATERIALIZED VIEW latest AS SELECT arg_max(level, _leat_ts) AS level, arg_max(code, _leat_ts) AS code FROM logs;
ALTER STREAM pay ADD euros INT;
SELECT (SELECT count(*) FROM big) AS big, (SELECT count(*) FROM large) AS large, latest.* FROM latest;
