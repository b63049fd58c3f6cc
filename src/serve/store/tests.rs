use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::wire::Mac;

const CAUSES: [&str; 3] = ["ap_full", "bad_password", "flood"];
const STATES: [&str; 3] = ["open", "closed", "withdrawn"];

fn second(second: u32) -> Timestamp {
    Timestamp::from_second(second.into()).unwrap()
}

fn station(id: u32) -> Mac {
    Mac([2, 0, 0, 0, 0, id as u8 % 4])
}

fn alert(id: u32, count: u32) -> Alert {
    Alert {
        id: format!("{id:016x}"),
        time: second(id / 3).to_string(),
        last_time: second(id + count).to_string(),
        station: Some(station(id).to_string()),
        cause: CAUSES[id as usize % 3].into(),
        state: "open".into(),
        count: Some(count),
        ..Alert::default()
    }
}

fn open(folder: &TempDir) -> Store {
    let mut store = Store::open(&folder.path().join("alerts.db")).unwrap();
    store.close_inherited(|_| false).unwrap();
    store
}

fn put(store: &Store, alerts: impl IntoIterator<Item = Alert>) {
    store.upsert(alerts.into_iter().map(|alert| (alert, Some(vec![7; 9000]))).collect(), second(0)).unwrap();
}

fn log(store: &Store, mut cursor: Revision) -> Result<Vec<Alert>> {
    let mut alerts = Vec::new();
    while let page @ [.., (last, _)] = &store.changes(cursor)?[..] {
        cursor = *last;
        alerts.extend(page.iter().map(|(_, alert)| alert.clone()));
    }
    Ok(alerts)
}

#[test]
fn a_restart_closes_open_alerts_and_a_replay_adds_only_what_is_new() {
    let folder = TempDir::new().unwrap();
    put(&open(&folder), [alert(1, 1), alert(1, 1), alert(1, 2)]);
    let store = open(&folder);
    put(&store, [alert(1, 1), alert(1, 2), alert(1, 3)]);
    let closed = Alert { state: "closed".into(), ..alert(1, 2) };
    assert_eq!(log(&store, Revision(0)).unwrap(), [alert(1, 1), alert(1, 2), closed, alert(1, 3)]);
    assert_eq!(store.status().unwrap().alerts, Some(1));
}

#[test]
fn a_scorer_keeps_its_alerts_open_and_closes_those_that_nothing_takes_up() {
    let (folder, closed) = (TempDir::new().unwrap(), |alert| Alert { state: "closed".into(), ..alert });
    put(&open(&folder), [alert(1, 2), alert(2, 1)]);
    let mut store = Store::open(&folder.path().join("alerts.db")).unwrap();
    store.close_inherited(|_| true).unwrap();
    put(&store, [alert(1, 1), alert(1, 2)]);
    store.close_unclaimed(|_| true).unwrap();
    put(&store, [closed(alert(1, 2))]);
    assert_eq!(log(&store, Revision(2)).unwrap(), [closed(alert(2, 1)), closed(alert(1, 2))]);
}

#[test]
fn retention_by_size_and_age_takes_the_oldest_and_tells_a_watcher_left_behind() {
    let folder = TempDir::new().unwrap();
    let (store, settings) = (open(&folder), Settings { max_megabytes: NonZeroU32::MIN, keep_days: NonZeroU32::MIN });
    put(&store, (0..300).map(|id| alert(id, 1)));
    store.maintain(&settings, second(86_400)).unwrap();
    assert!(store.status().unwrap().bytes.unwrap() <= 1 << 20);
    assert_eq!(store.evidence(&alert(0, 1).id).unwrap(), None);
    assert_eq!(log(&store, Revision(299)).unwrap(), [alert(299, 1)]);
    assert!(log(&store, Revision(1)).unwrap_err().is::<Gap>());
    assert!(log(&store, Revision(u64::MAX)).unwrap_err().is::<Gap>());

    store.maintain(&settings, second(86_401)).unwrap();
    assert_eq!(store.status().unwrap().alerts, Some(0));
    drop(store);
    assert!(fs::metadata(folder.path().join("alerts.db")).unwrap().len() < 100_000);
    assert_eq!(open(&folder).latest(), Revision(300));
}

#[test]
fn what_waited_in_memory_reaches_the_disk_once_it_has_room() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder);
    store.lock().disk.limit_pages(1);
    put(&store, (0..300).map(|id| alert(id, 1)));
    assert!(store.maintain(&Settings::default(), second(0)).is_err());
    assert!(store.status().unwrap().error.unwrap().contains("full"));

    store.lock().disk.limit_pages(u32::MAX / 2);
    store.maintain(&Settings::default(), second(0)).unwrap();
    assert_eq!(store.status().unwrap().error, None);
    drop(store);
    let store = open(&folder);
    assert_eq!(store.latest(), Revision(600));
    assert_eq!(store.evidence(&alert(299, 1).id).unwrap(), Some(vec![7; 9000]));
}

#[test]
fn a_revision_that_died_in_memory_is_never_given_out_again() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder);
    put(&store, [alert(1, 1)]);
    store.lock().disk.limit_pages(1);
    put(&store, [alert(2, 1)]);
    drop(store);
    let store = open(&folder);
    put(&store, [alert(3, 1), alert(4, 1)]);
    assert!(log(&store, Revision(2)).unwrap_err().is::<Gap>());
    assert_eq!(log(&store, Revision(1)).unwrap().len(), 3);
}

#[test]
fn a_newer_schema_is_refused() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("alerts.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&path).unwrap();
    for error in [Store::open(&path).err().unwrap(), Store::check(&path).unwrap_err()] {
        assert!(format!("{error:#}").ends_with("alerts.db\": its schema 99 is from a newer airlint; upgrade this one"));
    }
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn the_keys_of_a_stored_alert_are_those_of_its_schema() {
    let files =
        <prost_types::FileDescriptorSet as prost::Message>::decode(crate::serve::proto::DESCRIPTOR).unwrap().file;
    let messages = files.iter().filter(|file| file.package() == "airlint.v1").flat_map(|file| &file.message_type);
    let stored = messages.filter(|message| ["Alert", "Radio", "Field", "Expected"].contains(&message.name()));
    let keys: usize = stored.map(|message| message.field.len()).sum();
    assert_eq!((database::MIGRATIONS.len(), keys), (1, 38), "a new key needs a migration");
}

fn other_program(folder: &TempDir, sql: &str) -> rusqlite::Connection {
    let connection = rusqlite::Connection::open(folder.path().join("alerts.db")).unwrap();
    connection.execute_batch(sql).unwrap();
    connection
}

#[test]
fn another_programs_lock_is_named_and_loses_nothing() {
    let folder = TempDir::new().unwrap();
    let (store, writer) = (open(&folder), other_program(&folder, "BEGIN IMMEDIATE"));
    put(&store, [alert(1, 1)]);
    assert!(store.status().unwrap().error.unwrap().contains("another program has locked it"));
    drop(writer);
    store.maintain(&Settings::default(), second(0)).unwrap();
    assert_eq!((store.status().unwrap().error, store.lock().disk.latest().unwrap()), (None, Revision(1)));
}

#[test]
fn a_reader_that_lets_the_log_grow_is_reported_and_the_room_comes_back_after_it() {
    let folder = TempDir::new().unwrap();
    let (store, reader) = (open(&folder), other_program(&folder, "BEGIN; CREATE TEMP TABLE t AS SELECT * FROM total"));
    store.upsert(vec![(alert(1, 1), Some(vec![7; 17 << 20]))], second(0)).unwrap();
    assert!(store.maintain(&Settings::default(), second(0)).unwrap_err().to_string().contains("grows without limit"));
    drop(reader);
    store.maintain(&Settings::default(), second(0)).unwrap();
    assert_eq!(fs::metadata(folder.path().join("alerts.db-wal")).unwrap().len(), 0);
}

#[test]
fn damage_deep_in_the_file_fails_the_check_and_new_alerts_still_reach_their_readers() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("alerts.db");
    put(&open(&folder), [Alert { state: "closed".into(), ..alert(1, 1) }]);
    Store::check(&path).unwrap();
    let root = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'changes'";
    let root: usize = other_program(&folder, "").query_row(root, [], |row| row.get(0)).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[root..][..100].fill(0x5a);
    fs::write(&path, bytes).unwrap();
    assert!(format!("{:#}", Store::check(&path).unwrap_err()).contains(".recover"));

    let store = open(&folder);
    put(&store, [alert(2, 1)]);
    assert!(store.status().unwrap().error.unwrap().contains(".recover"));
    assert_eq!(log(&store, Revision(1)).unwrap(), [alert(2, 1)]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn pages_and_the_log_agree_with_a_plain_list_whenever_the_disk_fills(
        writes in prop::collection::vec((0..30u32, 0..3usize), 1..80),
        full_at in 0..80usize,
        who in prop::option::of(0..4u32),
        cause in prop::option::of(0..3usize),
        state in prop::option::of(0..3usize),
        limit in 1..6u32,
    ) {
        let folder = TempDir::new().unwrap();
        let store = open(&folder);
        let written = writes.iter().zip(1..).map(|(&(id, state), n)| Alert { state: STATES[state].into(), ..alert(id, n) });
        let written: Vec<Alert> = written.collect();
        let (early, late) = written.split_at(full_at.min(written.len()));
        put(&store, early.to_vec());
        store.lock().disk.limit_pages(1);
        put(&store, late.to_vec());
        prop_assert_eq!(&log(&store, Revision(0)).unwrap(), &written);

        let (cause, state) = (cause.map(|at| CAUSES[at].into()), state.map(|at| STATES[at].into()));
        let mut query = Query { since: Some(second(1)), station: who.map(station), cause, state, limit, ..Query::default() };
        let latest: std::collections::BTreeMap<_, _> = written.iter().map(|alert| (Position::of(alert), alert)).collect();
        let expected = latest.into_values().rev().filter(|alert| {
            alert.time != second(0).to_string()
                && query.station.is_none_or(|mac| alert.station == Some(mac.to_string()))
                && query.cause.as_ref().is_none_or(|cause| alert.cause == *cause)
                && query.state.as_ref().map_or(!alert.is_withdrawn(), |state| alert.state == *state)
        });
        let (expected, mut listed) = (expected.cloned().collect::<Vec<_>>(), Vec::new());
        while let page @ [.., last] = &store.list(&query).unwrap().0[..] {
            query.before = Some(Position::of(last).to_string().parse().unwrap());
            listed.extend_from_slice(page);
        }
        prop_assert_eq!(listed, expected);
    }
}
