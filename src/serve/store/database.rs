//! One SQLite database: a log of changes, and an index of each alert's latest.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, params, params_from_iter};

use super::advice::DAMAGED;
use super::{Position, Query, Revision};
use crate::serve::proto::Alert;

/// Entry `n` takes the schema from version `n` to the next. Append only. A new key in [`Alert`] needs an entry too,
/// even an empty one, since an older airlint cannot read it.
pub const MIGRATIONS: &[&str] = &["
    CREATE TABLE changes (
        revision INTEGER PRIMARY KEY AUTOINCREMENT,
        previous INTEGER NOT NULL,
        stored_ms INTEGER NOT NULL,
        alert TEXT NOT NULL
    ) STRICT;
    CREATE TABLE alerts (
        id TEXT PRIMARY KEY,
        revision INTEGER NOT NULL UNIQUE REFERENCES changes ON DELETE CASCADE,
        time_ms INTEGER NOT NULL,
        station TEXT,
        bssid TEXT,
        cause TEXT NOT NULL,
        severity TEXT NOT NULL,
        state TEXT NOT NULL
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE evidence (
        id TEXT PRIMARY KEY REFERENCES alerts ON DELETE CASCADE,
        pcapng BLOB NOT NULL
    ) STRICT;
    CREATE INDEX by_time ON alerts (time_ms, id, state, revision);
    CREATE INDEX by_severity ON alerts (severity, time_ms, id, state, revision);
    CREATE INDEX by_cause ON alerts (cause, time_ms, id, state, severity, revision);
    CREATE INDEX by_state ON alerts (state, time_ms, id, severity, cause, revision);
    CREATE INDEX by_bssid ON alerts (bssid, time_ms, id, state, severity, cause, revision);
    CREATE INDEX by_station ON alerts (station, time_ms);
    CREATE INDEX by_bssid_cause ON alerts (bssid, cause, time_ms, id, state, severity, revision);
    CREATE INDEX by_cause_severity ON alerts (cause, severity, time_ms, id, state, revision);
    -- count(*) reads a whole index, and every scrape of the metrics asks for it.
    CREATE TABLE total (alerts INTEGER NOT NULL) STRICT;
    INSERT INTO total VALUES (0);
    CREATE TRIGGER added AFTER INSERT ON alerts BEGIN UPDATE total SET alerts = alerts + 1; END;
    CREATE TRIGGER deleted AFTER DELETE ON alerts BEGIN UPDATE total SET alerts = alerts - 1; END;
"];

/// SQLite keeps its write-ahead log to 4 MB, unless a reader is in the way.
const MAX_LOG_BYTES: u64 = 16 << 20;

/// One entry of the log.
#[derive(Clone)]
pub struct Row {
    pub revision: Revision,
    /// The revision before this one, by which a reader sees a gap.
    pub previous: Revision,
    pub stored: Timestamp,
    pub alert: Alert,
    /// `None` leaves the alert's evidence as it is. Only `write` reads this.
    pub evidence: Option<Vec<u8>>,
}

pub struct Database(Connection);

impl Database {
    pub fn open(path: &Path) -> Result<Database> {
        // SQLite gives its side files the mode of this one.
        let is_new = OpenOptions::new().create(true).append(true).mode(0o600).open(path)?.metadata()?.len() == 0;
        let open = |locking| {
            let connection = Connection::open(path)?;
            connection.pragma_update(None, "locking_mode", locking)?;
            // A newer store is left as it is.
            Database::version(&connection)?;
            if is_new {
                connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
            }
            // Every reader and the recorder wait with whoever waits for another program's lock.
            connection.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 4194304;
                 PRAGMA synchronous = FULL; PRAGMA busy_timeout = 250;",
            )?;
            Database::migrate(connection)
        };
        // Sharing the file with `sqlite3` takes an index on disk, for which a full disk has no room.
        open("NORMAL").or_else(|_| open("EXCLUSIVE"))
    }

    pub fn in_memory() -> Result<Database> {
        Database::migrate(Connection::open_in_memory()?)
    }

    pub fn check(path: &Path) -> Result<()> {
        let connection = Connection::open_with_flags(path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Database::version(&connection)?;
        let found: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        ensure!(found == "ok", "SQLite finds {found:?}; {DAMAGED}");
        Ok(())
    }

    pub fn checkpoint(&self) -> Result<()> {
        Ok(self.0.pragma_query(None, "wal_checkpoint", |_| Ok(()))?)
    }

    /// Empties a write-ahead log that has grown long.
    pub fn trim_log(&self) -> Result<()> {
        let log = self.0.path().and_then(|path| fs::metadata(format!("{path}-wal")).ok());
        let is_long = log.is_some_and(|log| log.len() > MAX_LOG_BYTES);
        let is_held = is_long && self.number("PRAGMA wal_checkpoint(TRUNCATE)")? != 0;
        ensure!(!is_held, "its log grows without limit while another program reads it: end that one's transaction");
        Ok(())
    }

    fn version(connection: &Connection) -> Result<usize> {
        let version: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(version <= MIGRATIONS.len(), "its schema {version} is from a newer airlint; upgrade this one");
        Ok(version)
    }

    fn migrate(connection: Connection) -> Result<Database> {
        let version = Database::version(&connection)?;
        for (from, migration) in MIGRATIONS.iter().enumerate().skip(version) {
            connection.execute_batch(&format!("BEGIN; {migration} PRAGMA user_version = {}; COMMIT;", from + 1))?;
        }
        connection.pragma_update(None, "foreign_keys", true)?;
        Ok(Database(connection))
    }

    /// All rows or none.
    pub fn write(&mut self, rows: &[Row]) -> Result<()> {
        let transaction = self.0.transaction()?;
        for Row { revision, previous, stored, alert, evidence } in rows {
            let Alert { id, station, bssid, cause, severity, state, .. } = alert;
            let (json, time) = (serde_json::to_string(alert)?, Position::of(alert).time_ms);
            transaction.prepare_cached("INSERT INTO changes VALUES (?, ?, ?, ?)")?.execute(params![
                revision.0,
                previous.0,
                stored.as_millisecond(),
                json
            ])?;
            transaction
                .prepare_cached(
                    "INSERT INTO alerts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (id) DO UPDATE SET
                     (revision, time_ms, station, bssid, cause, severity, state) = (?2, ?3, ?4, ?5, ?6, ?7, ?8)",
                )?
                .execute(params![id, revision.0, time, station, bssid, cause, severity, state])?;
            if let Some(pcapng) = evidence {
                transaction.prepare_cached("REPLACE INTO evidence VALUES (?, ?)")?.execute(params![id, pcapng])?;
            }
        }
        Ok(transaction.commit()?)
    }

    /// The highest revision ever written, even if it has been deleted since.
    pub fn latest(&self) -> Result<Revision> {
        self.number("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").map(Revision)
    }

    pub fn get(&self, id: &str) -> Result<Option<Row>> {
        Ok(self.rows("alerts JOIN changes USING (revision) WHERE id = ?", [id])?.pop())
    }

    pub fn evidence(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let mut statement = self.0.prepare_cached("SELECT pcapng FROM evidence WHERE id = ?")?;
        Ok(statement.query_row([id], |row| row.get(0)).optional()?)
    }

    pub fn changes(&self, after: Revision, limit: u32) -> Result<Vec<Row>> {
        let after = i64::try_from(after.0).unwrap_or(i64::MAX);
        self.rows("changes WHERE revision > ? ORDER BY revision LIMIT ?", params![after, limit])
    }

    pub fn list(&self, query: &Query) -> Result<Vec<Row>> {
        // From the most telling filter to the least, for the first that is set chooses the index.
        // That also holds the later columns, which spares a look-up for each row that fails them.
        let filters = [
            ("station", query.station.map(|mac| mac.to_string())),
            ("bssid", query.bssid.map(|mac| mac.to_string())),
            ("state", query.state.clone().filter(|state| state != "closed")),
            ("cause", query.cause.clone()),
            ("severity", query.severity.clone()),
            ("state", query.state.clone()),
        ];
        let index = match filters.iter().find(|(_, value)| value.is_some()).map_or("time", |(column, _)| column) {
            "bssid" if query.cause.is_some() => "bssid_cause",
            "cause" if query.severity.is_some() => "cause_severity",
            column => column,
        };
        let mut sql = format!("alerts INDEXED BY by_{index} JOIN changes USING (revision)");
        sql += " WHERE time_ms >= ? AND (time_ms, id) < (?, ?)";
        let Position { time_ms, id } = query.before.clone().unwrap_or(Position::before(Timestamp::MAX));
        let mut values: Vec<Value> =
            vec![query.since.unwrap_or(Timestamp::MIN).as_millisecond().into(), time_ms.into(), id.into()];
        for (column, value) in filters {
            if let Some(value) = value {
                sql += &format!(" AND {column} = ?");
                values.push(value.into());
            }
        }
        if query.state.is_none() {
            sql += " AND state != 'withdrawn'";
        }
        values.push(query.limit.into());
        self.rows(&(sql + " ORDER BY time_ms DESC, id DESC LIMIT ?"), params_from_iter(values))
    }

    /// All alerts, and the open ones.
    pub fn counts(&self) -> Result<(u64, u64)> {
        let open = self.number("SELECT count(*) FROM alerts WHERE state = 'open'")?;
        Ok((self.number("SELECT alerts FROM total")?, open))
    }

    pub fn bytes(&self) -> Result<u64> {
        let sql = "SELECT (page_count - freelist_count) * page_size
                   FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        self.number(sql)
    }

    /// Deletes a few of the oldest changes if they are too old or too many, and with them the alerts that have no
    /// later one. Returns how many; call again until none.
    pub fn prune(&mut self, before: Timestamp, max_bytes: u64) -> Result<usize> {
        let before = if self.bytes()? > max_bytes { Timestamp::MAX } else { before };
        let sql = "DELETE FROM changes WHERE revision IN (SELECT revision FROM changes ORDER BY revision LIMIT 64)
                   AND stored_ms < ?";
        let transaction = self.0.transaction()?;
        let deleted = transaction.prepare_cached(sql)?.execute([before.as_millisecond()])?;
        if deleted > 0 {
            // Each step gives one page back to the file system.
            transaction.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
        }
        transaction.commit()?;
        Ok(deleted)
    }

    fn number(&self, sql: &str) -> Result<u64> {
        Ok(self.0.prepare_cached(sql)?.query_row([], |row| row.get(0))?)
    }

    fn rows(&self, from: &str, parameters: impl rusqlite::Params) -> Result<Vec<Row>> {
        let mut statement =
            self.0.prepare_cached(&format!("SELECT revision, previous, stored_ms, alert FROM {from}"))?;
        let rows = statement.query_and_then(parameters, |row| {
            Ok(Row {
                revision: Revision(row.get(0)?),
                previous: Revision(row.get(1)?),
                stored: Timestamp::from_millisecond(row.get(2)?)?,
                alert: serde_json::from_str(row.get_ref(3)?.as_str()?)?,
                evidence: None,
            })
        })?;
        rows.collect()
    }

    /// Makes SQLite report a full disk once the file would grow past `pages`.
    #[cfg(test)]
    pub fn limit_pages(&self, pages: u32) {
        self.0.pragma_update(None, "max_page_count", pages).unwrap();
    }
}
