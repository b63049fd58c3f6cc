use std::num::NonZeroU32;
use std::sync::Mutex;

use axum::http::{Method, StatusCode, header};
use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

use super::*;
use crate::serve::store;

fn put(store: &Store, ids: std::ops::Range<u32>, stored: Timestamp) {
    let alert = |id: u32| (Alert { id: id.to_string(), state: "open".into(), ..Alert::default() }, None);
    store.upsert(ids.map(alert).collect(), stored).unwrap();
}

/// Follows `store` to its end from `start`, with a server that gives these answers and then 200. Returns the first
/// and the last id of each request, and the errors counted.
async fn follow(store: Store, start: u64, answers: &'static [u16]) -> (Vec<[u32; 2]>, u64) {
    let (requests, folder) = (Arc::new(Mutex::new(Vec::new())), TempDir::new().unwrap());
    let seen = requests.clone();
    let answer = async move |method: Method, body: String| {
        let (mut seen, mut status) = (seen.lock().unwrap(), 200);
        if method == Method::POST {
            let alerts: Vec<Value> = serde_json::from_str(&body).unwrap();
            status = answers.get(seen.len()).copied().unwrap_or(200);
            seen.push([0, alerts.len() - 1].map(|at| alerts[at]["labels"]["id"].as_str().unwrap().parse().unwrap()));
        }
        (StatusCode::from_u16(status).unwrap(), [(header::LOCATION, "/moved")])
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

    let (store, metrics, finish) = (Arc::new(store), Metrics::new(&<_>::default()).unwrap(), CancellationToken::new());
    let log = Log {
        store: &store,
        start: Revision(start),
        cursors: folder.path().into(),
        metrics: &metrics,
        finish: &finish,
    };
    let mut tasks = JoinSet::new();
    let mut passed = log.follow(Alertmanager::new(&url).unwrap(), "", &mut tasks);
    let caught_up = passed.wait_for(|&passed| passed == store.latest());
    drop(tokio::time::timeout(Duration::from_secs(60), caught_up).await.unwrap());
    (requests.lock().unwrap().clone(), metrics.output_errors(Alertmanager::NAME).get())
}

#[tokio::test]
async fn alertmanager_gets_again_what_it_may_yet_take_and_what_it_refuses_holds_up_nothing() {
    let folder = TempDir::new().unwrap();
    let store = Store::open(&folder.path().join("db")).unwrap();
    put(&store, 0..70, Timestamp::now());
    let expected = vec![[0, 63], [0, 63], [0, 63], [64, 69]];
    assert_eq!(follow(store, 0, &[503, 301, 400]).await, (expected, 3));
}

#[tokio::test]
async fn an_output_that_retention_overtook_goes_on_with_the_oldest_change_that_is_left() {
    let folder = TempDir::new().unwrap();
    let store = Store::open(&folder.path().join("db")).unwrap();
    put(&store, 0..5, Timestamp::UNIX_EPOCH);
    put(&store, 5..9, Timestamp::now());
    store.maintain(&store::Settings { keep_days: NonZeroU32::MIN, ..<_>::default() }, Timestamp::now()).unwrap();
    assert_eq!(follow(store, 2, &[]).await, (vec![[5, 8]], 1));
}

#[test]
fn a_new_password_is_the_same_output() {
    let target = |url| Alertmanager::new(url).unwrap().target();
    assert_eq!(target("http://ann:old@127.0.0.1:9093/a/"), "http://127.0.0.1:9093/a/api/v2/alerts");
}
