// The tables, and each write as a function. A write is then one statement: it costs one round trip, passes through any
// pooler, and leaves no lock behind when its sender is cut off. `$s` stands for the schema.

/** The SQLSTATEs that our SQL functions raise. */
export const OUT_OF_TURN = 'LC001';
export const LEASE_LOST = 'LC002';
export const BEING_RUN = 'LC003';

/**
 * The migration at index N takes the schema from version N to N + 1. Never change what a released one does to tables.
 *
 * JSON is kept in `text` columns, because `jsonb` reorders keys and refuses `\u0000`.
 */
export const MIGRATIONS = [
  `
CREATE TABLE $s.runs (
  key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text COLLATE "C" NOT NULL UNIQUE, thread text COLLATE "C",
  forked_in text COLLATE "C", status text NOT NULL, waits integer NOT NULL, deadline double precision,
  length integer NOT NULL, summary text NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX ON $s.runs (thread, key) WHERE thread IS NOT NULL;
CREATE INDEX ON $s.runs (forked_in) WHERE forked_in IS NOT NULL;
CREATE INDEX ON $s.runs (key) WHERE status IN ('running', 'waiting');
-- The steps of one commit are packed together. "last" is the index of the last of them.
CREATE TABLE $s.commits (run bigint, last integer, steps bytea NOT NULL, PRIMARY KEY (run, last));
ALTER TABLE $s.commits ALTER steps SET STORAGE EXTERNAL;

CREATE TABLE $s.threads (
  key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text COLLATE "C" NOT NULL UNIQUE,
  recency bigint GENERATED ALWAYS AS IDENTITY UNIQUE, updated double precision NOT NULL, length integer NOT NULL
);
CREATE TABLE $s.entries (
  thread bigint, position integer, run text COLLATE "C" NOT NULL, kind text NOT NULL, entry text NOT NULL,
  PRIMARY KEY (thread, position)
);
CREATE TABLE $s.blobs (hash text COLLATE "C" PRIMARY KEY, bytes bytea NOT NULL);
CREATE TABLE $s.blob_uses (run bigint, hash text COLLATE "C" REFERENCES $s.blobs, PRIMARY KEY (run, hash));
CREATE INDEX ON $s.blob_uses (hash);
CREATE TABLE $s.leases (
  key text COLLATE "C" PRIMARY KEY, owner bigint NOT NULL, token uuid NOT NULL,
  since timestamptz NOT NULL, grace interval NOT NULL
);

-- An owner lives while its session holds an advisory lock. A restart ends every session, so owners get time to come back.
CREATE FUNCTION $s.is_held(lease $s.leases) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN lease.since < pg_postmaster_start_time() AND clock_timestamp() < pg_postmaster_start_time() + lease.grace
    OR EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1
               AND classid::bigint << 32 | objid::bigint = lease.owner);
END $$;

CREATE FUNCTION $s.claim(_key text, _owner bigint, _token uuid, _grace_ms double precision)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  -- A read first, so that a refusal writes nothing and waits for nobody.
  IF EXISTS (SELECT FROM $s.leases AS lease WHERE key = _key AND token <> _token AND $s.is_held(lease)) THEN
    RETURN false;
  END IF;
  INSERT INTO $s.leases AS lease VALUES (_key, _owner, _token, now(), _grace_ms * interval '1 ms')
  ON CONFLICT (key) DO UPDATE SET (owner, token, since, grace) = (_owner, _token, excluded.since, excluded.grace)
  WHERE lease.token = _token OR NOT $s.is_held(lease);
  RETURN FOUND;
END $$;

-- Erases a run, but not its thread's entries. Gives the row that it had.
CREATE FUNCTION $s.erase_run(_id text) RETURNS $s.runs LANGUAGE plpgsql AS $$
DECLARE _run $s.runs; _hashes text[];
BEGIN
  IF NOT $s.claim('run:' || _id, 0, gen_random_uuid(), 0) THEN RAISE SQLSTATE '${BEING_RUN}' USING DETAIL = _id; END IF;
  DELETE FROM $s.leases WHERE key = 'run:' || _id;
  DELETE FROM $s.runs WHERE id = _id RETURNING * INTO _run;
  DELETE FROM $s.commits WHERE run = _run.key;
  WITH gone AS (DELETE FROM $s.blob_uses WHERE run = _run.key RETURNING hash) SELECT array_agg(hash) INTO _hashes FROM gone;
  PERFORM FROM $s.blobs WHERE hash = ANY (_hashes) ORDER BY hash FOR UPDATE;
  DELETE FROM $s.blobs WHERE hash = ANY (_hashes) AND NOT EXISTS (SELECT FROM $s.blob_uses WHERE hash = blobs.hash);
  RETURN _run;
END $$;

-- These two give the keys whose listeners are to be told, or none if there was nothing to remove.
CREATE FUNCTION $s.remove_run(_id text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE _run $s.runs := $s.erase_run(_id); _thread bigint;
BEGIN
  IF _run.key IS NULL THEN RETURN; END IF;
  RETURN NEXT 'run:' || _id;
  SELECT key INTO _thread FROM $s.threads WHERE id = _run.thread FOR UPDATE;
  IF NOT FOUND THEN RETURN; END IF;
  DELETE FROM $s.entries WHERE thread = _thread AND (run = _id OR kind = 'summary'
    AND position > (SELECT min(position) FROM $s.entries WHERE thread = _thread AND run = _id));
  DELETE FROM $s.threads WHERE key = _thread AND NOT EXISTS (SELECT FROM $s.entries WHERE thread = _thread);
  RETURN NEXT 'thread:' || _run.thread;
END $$;

CREATE FUNCTION $s.remove_thread(_id text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE _thread bigint; _run text;
BEGIN
  SELECT key INTO _thread FROM $s.threads WHERE id = _id FOR UPDATE;
  IF FOUND THEN RETURN NEXT 'thread:' || _id; END IF;
  FOR _run IN SELECT id FROM $s.runs WHERE thread = _id OR forked_in = _id ORDER BY key LOOP
    PERFORM $s.erase_run(_run);
    RETURN NEXT 'run:' || _run;
  END LOOP;
  DELETE FROM $s.entries WHERE thread = _thread;
  DELETE FROM $s.threads WHERE key = _thread;
  DELETE FROM $s.leases AS lease WHERE key = 'thread:' || _id AND NOT $s.is_held(lease);
END $$;
`,
  String.raw`
ALTER TABLE $s.runs ADD loop text COLLATE "C", ADD owner text COLLATE "C", ADD updated double precision;
-- With more room kept free, the dead versions of a running row send new rows to a new page before they are pruned.
ALTER TABLE $s.runs SET (fillfactor = 100);
-- Postgres can't read every escape that JSON has, so each is kept as text, which is also how the columns hold it.
CREATE FUNCTION $s.parsed(_summary text) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  RETURN regexp_replace(_summary, '(\\["\\])|\\', '\\\\\1', 'g')::json;
EXCEPTION WHEN invalid_text_representation THEN RETURN NULL;
END $$;
UPDATE $s.runs SET (loop, owner, updated) = (
  SELECT fields ->> 'loop', CASE json_typeof(fields -> 'meta' -> 'owner') WHEN 'string' THEN fields -> 'meta' ->> 'owner' END,
    (fields ->> 'updatedAt')::double precision
  FROM $s.parsed(summary) AS fields
);
DROP FUNCTION $s.parsed;
-- A run that completed without passing "init" was ended by an input guard, so no later prompt may have its message.
UPDATE $s.entries AS said SET entry = left(entry, -1) || ',"isUnchecked":true}' FROM $s.runs
WHERE said.kind = 'message' AND runs.id = said.run AND runs.status = 'completed'
  AND NOT EXISTS (SELECT FROM $s.entries WHERE thread = said.thread AND run = said.run AND kind = 'turn');
DROP INDEX $s.runs_key_idx;
CREATE INDEX ON $s.runs (key) WHERE status = 'running';
CREATE INDEX ON $s.runs (key) WHERE waits > 0 OR status = 'waiting';
CREATE INDEX ON $s.runs (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX ON $s.runs (owner, status) WHERE owner IS NOT NULL;
CREATE INDEX ON $s.runs (thread, status) WHERE thread IS NOT NULL AND status IN ('running', 'waiting');
CREATE INDEX ON $s.entries (thread, kind, position) WHERE kind IN ('withdrawal', 'secrets', 'title', 'flow');

CREATE TABLE $s.memories (
  key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text COLLATE "C" NOT NULL, scope text COLLATE "C" NOT NULL,
  scope_hash bigint NOT NULL, terms integer[] NOT NULL, text text NOT NULL, UNIQUE (id, scope_hash)
);
CREATE TABLE $s.memory_terms (scope bigint, term integer, memory bigint, PRIMARY KEY (scope, term, memory));
CREATE FUNCTION $s.add_memory(_id text, _scope text, _scope_hash bigint, _terms integer[], _text text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM $s.memories WHERE id = _id AND scope = _scope;
  WITH added AS (
    INSERT INTO $s.memories VALUES (DEFAULT, _id, _scope, _scope_hash, _terms, _text) ON CONFLICT DO NOTHING RETURNING key
  ) INSERT INTO $s.memory_terms SELECT DISTINCT _scope_hash, term, key FROM added, unnest(_terms) AS term;
END $$;
-- The planner expects few entries for a term, and would fetch and sort them all, however many there are.
CREATE FUNCTION $s.find_memories(_scope_hash bigint, _terms integer[], _limit integer)
RETURNS SETOF text LANGUAGE plpgsql STABLE SET enable_sort = off SET jit = off AS $$
BEGIN
  RETURN QUERY SELECT to_json(ARRAY(
    SELECT memory FROM $s.memory_terms WHERE scope = _scope_hash AND term = given.term ORDER BY memory DESC LIMIT _limit
  ))::text FROM unnest(_terms) WITH ORDINALITY AS given (term, place) ORDER BY place;
END $$;
CREATE FUNCTION $s.erase_terms() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE _term integer;
BEGIN
  -- One at a time, so that each is found by its whole key.
  FOREACH _term IN ARRAY OLD.terms LOOP
    DELETE FROM $s.memory_terms WHERE scope = OLD.scope_hash AND term = _term AND memory = OLD.key;
  END LOOP;
  RETURN NULL;
END $$;
CREATE TRIGGER erase_terms AFTER DELETE ON $s.memories FOR EACH ROW EXECUTE FUNCTION $s.erase_terms();
CREATE FUNCTION $s.erase_memories() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM $s.memories WHERE id = OLD.id;
  RETURN NULL;
END $$;
CREATE TRIGGER erase_memories AFTER DELETE ON $s.runs FOR EACH ROW EXECUTE FUNCTION $s.erase_memories();

CREATE FUNCTION $s.add_entries(_again boolean, _thread text, _at double precision, _runs text[], _kinds text[], _entries text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE _key bigint; _start integer;
BEGIN
  -- An earlier try was committed, and only its answer was lost.
  IF _again AND EXISTS (SELECT FROM $s.threads JOIN $s.entries ON thread = key WHERE id = _thread AND kind = _kinds[1] AND entry = _entries[1])
  THEN RETURN; END IF;
  INSERT INTO $s.threads AS thread (id, updated, length) VALUES (_thread, _at, cardinality(_entries))
  ON CONFLICT (id) DO UPDATE SET recency = DEFAULT, updated = _at, length = thread.length + excluded.length
  RETURNING key, length - cardinality(_entries) INTO _key, _start;
  INSERT INTO $s.entries SELECT _key, _start + place - 1, run, kind, entry
  FROM unnest(_runs, _kinds, _entries) WITH ORDINALITY AS given (run, kind, entry, place);
END $$;

-- A server of the earlier release can then write no more, which keeps it from going on with runs that it can't read.
DROP FUNCTION IF EXISTS $s.append;
CREATE FUNCTION $s.append(
  _again boolean, _token uuid, _id text, _first integer, _last integer, _steps bytea, _thread text, _forked_in text,
  _status text, _waits integer, _deadline double precision, _summary text, _channel text,
  _loop text, _owner text, _updated double precision,
  _at double precision = NULL, _runs text[] = NULL, _kinds text[] = NULL, _entries text[] = NULL,
  _hashes text[] = NULL, _sizes integer[] = NULL, _bytes bytea = NULL, _withdrawn text[] = NULL
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE _run bigint; _offset integer := 1;
BEGIN
  IF _token IS NOT NULL THEN
    -- The lock makes a takeover wait for this commit, and so see it.
    PERFORM FROM $s.leases WHERE key = 'run:' || _id AND token = _token FOR SHARE;
    IF NOT FOUND THEN RAISE SQLSTATE '${LEASE_LOST}'; END IF;
  END IF;
  IF _first = 0 THEN
    -- A thread's runs take their keys in the order of their messages, and later take their turns in that order.
    PERFORM pg_advisory_xact_lock(hashtext('loopchart thread'), hashtext(_thread));
    INSERT INTO $s.runs
    VALUES (DEFAULT, _id, _thread, _forked_in, _status, _waits, _deadline, _last + 1, _summary, _loop, _owner, _updated)
    ON CONFLICT (id) DO NOTHING RETURNING key INTO _run;
  ELSE
    UPDATE $s.runs SET (status, waits, deadline, length, summary, updated)
      = (_status, _waits, _deadline, _last + 1, _summary, _updated)
    WHERE id = _id AND length = _first RETURNING key INTO _run;
  END IF;
  IF _run IS NULL THEN
    -- An earlier try was committed, and only its answer was lost.
    IF _again AND EXISTS (SELECT FROM $s.runs JOIN $s.commits ON run = key WHERE id = _id AND last = _last AND steps = _steps)
    THEN RETURN; END IF;
    RAISE SQLSTATE '${OUT_OF_TURN}';
  END IF;
  INSERT INTO $s.commits VALUES (_run, _last, _steps);

  IF cardinality(_entries) > 0 THEN PERFORM $s.add_entries(false, _thread, _at, _runs, _kinds, _entries); END IF;
  IF cardinality(_withdrawn) > 0 THEN DELETE FROM $s.memories WHERE id = ANY (_withdrawn); END IF;
  FOR place IN 1 .. coalesce(cardinality(_hashes), 0) LOOP
    -- The update changes nothing, but locks the blob against a removal of its last other user.
    INSERT INTO $s.blobs VALUES (_hashes[place], substring(_bytes FROM _offset FOR _sizes[place]))
    ON CONFLICT (hash) DO UPDATE SET hash = excluded.hash WHERE false;
    INSERT INTO $s.blob_uses VALUES (_run, _hashes[place]) ON CONFLICT DO NOTHING;
    _offset := _offset + _sizes[place];
  END LOOP;
  IF _channel IS NOT NULL THEN PERFORM pg_notify(_channel, ''); END IF;
END $$;
`,
];
