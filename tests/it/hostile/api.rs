//! The size of requests.

use airlint::serve::proto::{GetAlertRequest, ModelChunk};

use super::cap;
use crate::daemon::harness::Site;

#[test]
fn a_request_or_an_upload_past_its_limit_is_refused_and_the_daemon_serves_on() {
    let site = Site::new();
    let daemon = site.start("-r -");
    cap(&daemon, 1536);
    let (mut client, model) = (daemon.client(), daemon.status().model);
    for (bytes, reason) in [(257, "longer than 256 bytes"), (17 << 20, "message length too large")] {
        let request = GetAlertRequest { id: "0".repeat(bytes) };
        let error = client.call(async |stub| stub.get_alert(request).await).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    let endless = tokio_stream::iter(std::iter::repeat(ModelChunk { data: vec![0; 1 << 20] }));
    let error = client.call(async |stub| stub.load_model(endless).await).unwrap_err().to_string();
    assert!(error.contains("at most 1 GiB"), "{error}");
    assert_eq!(daemon.status().model, model);
}
