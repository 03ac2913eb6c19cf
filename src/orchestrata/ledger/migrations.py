"""The ledger's format. A released migration never changes: add the next one."""

MIGRATIONS = {
    1: """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        checkout TEXT NOT NULL UNIQUE,
        record TEXT NOT NULL
    );
    CREATE TABLE trust (project_root TEXT PRIMARY KEY, record TEXT NOT NULL);

    CREATE TABLE tasks (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL,
        project_root TEXT NOT NULL,
        parent_id TEXT,
        status TEXT NOT NULL,
        [column] TEXT,
        record TEXT NOT NULL
    );
    CREATE INDEX tasks_by_session ON tasks (session_id, status);
    CREATE INDEX tasks_by_project ON tasks (project_root);
    CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
    CREATE INDEX cards_by_project ON tasks (project_root) WHERE [column] NOTNULL;
    CREATE INDEX tasks_by_status ON tasks (status);

    CREATE TABLE claims (
        id TEXT PRIMARY KEY,
        workflow TEXT NOT NULL,
        released INTEGER NOT NULL,
        record TEXT NOT NULL
    );

    CREATE TABLE runs (id TEXT PRIMARY KEY, task_id TEXT NOT NULL, record TEXT NOT NULL);
    CREATE INDEX runs_by_task ON runs (task_id);

    CREATE TABLE approvals (
        id TEXT PRIMARY KEY,
        task_id TEXT NOT NULL,
        project_root TEXT NOT NULL,
        status TEXT NOT NULL,
        record TEXT NOT NULL
    );
    CREATE INDEX approvals_by_task ON approvals (task_id);
    CREATE INDEX approvals_by_status ON approvals (status);

    CREATE TABLE audit (
        seq INTEGER PRIMARY KEY,
        task_id TEXT NOT NULL,
        record TEXT NOT NULL,
        signature TEXT NOT NULL
    );
    CREATE INDEX audit_by_task ON audit (task_id);

    CREATE TABLE events (
        seq INTEGER PRIMARY KEY,
        session_id TEXT NOT NULL,
        task_id TEXT NOT NULL,
        kind TEXT NOT NULL,
        record TEXT NOT NULL
    );
    CREATE INDEX events_by_session ON events (session_id);
    CREATE INDEX events_by_task ON events (task_id);

    CREATE TABLE memory (
        id INTEGER PRIMARY KEY,
        project_root TEXT NOT NULL,
        scope TEXT NOT NULL,
        key TEXT NOT NULL,
        record TEXT NOT NULL,
        UNIQUE (project_root, scope, key)
    );
    CREATE VIRTUAL TABLE memory_index USING fts5(
        name, text, marks, tokenize = 'porter unicode61 remove_diacritics 2'
    );

    CREATE TABLE usage (
        seq INTEGER PRIMARY KEY,
        ts TEXT NOT NULL,
        task_id TEXT NOT NULL,
        run_id TEXT,
        project TEXT NOT NULL,
        agent TEXT NOT NULL,
        provider TEXT NOT NULL,
        model TEXT NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cache_read_tokens INTEGER NOT NULL,
        usd REAL,
        charged_usd REAL NOT NULL
    );
    CREATE INDEX usage_by_task ON usage (task_id, charged_usd);
    CREATE INDEX usage_by_time ON usage (ts);

    CREATE TABLE quotas (id TEXT PRIMARY KEY, record TEXT NOT NULL);
    """,
    2: """
    CREATE TABLE positions (id TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE underway (id TEXT PRIMARY KEY, kind TEXT NOT NULL, record TEXT NOT NULL);

    CREATE TABLE messages (
        id TEXT PRIMARY KEY,
        task_id TEXT,
        project_root TEXT,
        channel TEXT NOT NULL,
        record TEXT NOT NULL
    );
    CREATE INDEX messages_by_task ON messages (task_id);

    CREATE TABLE changes (
        project_root TEXT NOT NULL,
        path TEXT NOT NULL,
        task_id TEXT NOT NULL,
        changed TEXT NOT NULL,
        PRIMARY KEY (project_root, path, task_id)
    ) WITHOUT ROWID;
    CREATE VIEW task_changes AS
        SELECT DISTINCT project_root, value, tasks.id AS task_id, json_extract(record, '$.updated')
        FROM tasks, json_each(record, '$.artifacts');
    INSERT INTO changes SELECT * FROM task_changes;
    CREATE TRIGGER changes_of_a_new_task AFTER INSERT ON tasks BEGIN
        INSERT INTO changes SELECT * FROM task_changes WHERE task_id = new.id;
    END;
    CREATE TRIGGER changes_of_a_task AFTER UPDATE ON tasks
    WHEN json_extract(old.record, '$.commit', '$.artifacts')
            != json_extract(new.record, '$.commit', '$.artifacts')
        OR old.project_root != new.project_root
        OR (new.status = 'landed' AND old.status != 'landed')
    BEGIN
        DELETE FROM changes WHERE project_root = old.project_root AND task_id = old.id
            AND path IN (SELECT value FROM json_each(old.record, '$.artifacts'));
        INSERT INTO changes SELECT * FROM task_changes WHERE task_id = new.id;
    END;
    CREATE INDEX judgements_by_task ON events (task_id) WHERE kind IN ('verdict', 'answer');

    CREATE TABLE daily_usage (
        day TEXT NOT NULL,
        project TEXT NOT NULL,
        agent TEXT NOT NULL,
        model TEXT NOT NULL,
        calls INTEGER NOT NULL,
        unpriced INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cache_read_tokens INTEGER NOT NULL,
        usd REAL NOT NULL,
        charged_usd REAL NOT NULL,
        PRIMARY KEY (day, project, agent, model)
    ) WITHOUT ROWID;
    INSERT INTO daily_usage SELECT date(ts, 'localtime'), project, agent, provider || '/' || model,
        count(*), count(*) - count(usd), sum(input_tokens), sum(output_tokens),
        sum(cache_read_tokens), total(usd), total(charged_usd) FROM usage GROUP BY 1, 2, 3, 4;
    CREATE TRIGGER daily_usage_of_a_call AFTER INSERT ON usage BEGIN
        INSERT INTO daily_usage VALUES (
            date(new.ts, 'localtime'), new.project, new.agent, new.provider || '/' || new.model,
            1, new.usd ISNULL, new.input_tokens, new.output_tokens, new.cache_read_tokens,
            coalesce(new.usd, 0), new.charged_usd
        ) ON CONFLICT (day, project, agent, model) DO UPDATE SET
            calls = calls + 1,
            unpriced = unpriced + excluded.unpriced,
            input_tokens = input_tokens + excluded.input_tokens,
            output_tokens = output_tokens + excluded.output_tokens,
            cache_read_tokens = cache_read_tokens + excluded.cache_read_tokens,
            usd = usd + excluded.usd,
            charged_usd = charged_usd + excluded.charged_usd;
    END;

    CREATE TABLE identity (origin TEXT NOT NULL, epoch TEXT NOT NULL);
    INSERT INTO identity VALUES (lower(hex(randomblob(6))), lower(hex(randomblob(6))));
    """,
}
