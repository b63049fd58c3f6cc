//! How much a caller may send, and how much it is sent.

use std::task::{Context, Poll};

use prost::Message;
use tonic::body::Body;
use tonic::codegen::{Service as Tower, http};
use tonic::server::NamedService;

use super::access::Control;
use super::service::Service;
use crate::serve::proto::airlint_server::AirlintServer;
use crate::wire::plain;

/// With the metrics server's, well within the usual 1,024 descriptors.
pub const MAX_CONNECTIONS: usize = 512;
/// Calls at once on one connection.
pub const MAX_STREAMS: u32 = 128;
pub const MAX_WATCHERS: usize = 256;
pub const MAX_REQUEST_BYTES: usize = 16 << 10;
const MAX_CHUNK_BYTES: usize = 16 << 20;
pub const MAX_CHECKPOINT_BYTES: usize = 1 << 30;
/// gRPC clients refuse a message over 4 MiB unless told otherwise.
const MAX_PAGE_BYTES: usize = 3 << 20;
/// A status travels percent-encoded in a header, and some clients take only 8 KiB of those.
const MAX_STATUS_BYTES: usize = 1024;

type Server = AirlintServer<Service>;

/// tonic has one size limit for all calls of a service, and only who may upload needs a large one.
#[derive(Clone)]
pub struct Limited(pub Server);

impl NamedService for Limited {
    const NAME: &str = Server::NAME;
}

impl Tower<http::Request<Body>> for Limited {
    type Response = <Server as Tower<http::Request<Body>>>::Response;
    type Error = <Server as Tower<http::Request<Body>>>::Error;
    type Future = <Server as Tower<http::Request<Body>>>::Future;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), Self::Error>> {
        Tower::<http::Request<Body>>::poll_ready(&mut self.0, cx)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let limit = request.extensions().get::<Control>().map_or(MAX_REQUEST_BYTES, |_| MAX_CHUNK_BYTES + 16);
        self.0.clone().max_decoding_message_size(limit).call(request)
    }
}

/// Cuts `items` to a page of at most `size`, and at least one. The token is that of its last item, if more follow.
pub fn paginate<T: Message>(items: &mut Vec<T>, size: usize, token: impl Fn(&T) -> String) -> String {
    let mut bytes = 0;
    let fits = |item: &&T| {
        bytes += item.encoded_len();
        bytes <= MAX_PAGE_BYTES
    };
    let count = items.iter().take(size).take_while(fits).count().max(1);
    let next = items.get(count).map_or(String::new(), |_| token(&items[count - 1]));
    items.truncate(count);
    next
}

/// For the message of a status, which may quote what a caller sent.
pub fn brief(text: impl ToString) -> String {
    let mut text = plain(&text.to_string());
    text.truncate(text.floor_char_boundary(MAX_STATUS_BYTES));
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::serve::proto::{Alert, ListAlertsResponse};

    #[test]
    fn a_page_of_long_alerts_is_one_that_any_client_takes_and_its_token_leads_on() {
        let alert = |id: usize| Alert { id: id.to_string(), summary: "x".repeat(6000), ..Alert::default() };
        let mut alerts: Vec<_> = (1..=1000).map(alert).collect();
        let next_page_token = paginate(&mut alerts, 1000, |alert| alert.id.clone());
        assert!(alerts.len() > 500 && next_page_token == alerts.len().to_string());
        assert!(ListAlertsResponse { alerts, next_page_token, revision: u64::MAX }.encoded_len() <= 4 << 20);
    }
}
