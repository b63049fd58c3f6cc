//! Listening sockets. tonic and axum take any number of connections and keep a silent one for ever, until the process
//! has no descriptor left for its store. tonic then spins on the failing `accept`.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep};

use super::trouble::Trouble;

/// Longer than gRPC's keepalive and than most intervals between scrapes.
const SILENCE: Duration = Duration::from_secs(90);

pub fn bind(address: SocketAddr, option: &str) -> Result<std::net::TcpListener> {
    let socket = std::net::TcpListener::bind(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
    socket.with_context(|| format!("cannot listen on {address}; choose another address with {option}"))
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

pub struct Listener {
    socket: TcpListener,
    seats: Arc<Semaphore>,
    silence: Duration,
    when_full: String,
    trouble: Trouble,
}

impl Listener {
    /// A connection beyond `seats` is closed at once.
    pub fn new(socket: std::net::TcpListener, seats: usize) -> Result<Listener> {
        let when_full = format!("{} has {seats} connections, and closes new ones", socket.local_addr()?);
        let (socket, seats) = (TcpListener::from_std(socket)?, Arc::new(Semaphore::new(seats)));
        Ok(Listener { socket, seats, silence: SILENCE, when_full, trouble: Trouble::default() })
    }
}

impl axum::serve::Listener for Listener {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        loop {
            // This one pauses after an error.
            let (stream, peer) = axum::serve::Listener::accept(&mut self.socket).await;
            let Ok(seat) = self.seats.clone().try_acquire_owned() else {
                self.trouble.set(self.when_full.clone());
                continue;
            };
            self.trouble.clear();
            stream.set_nodelay(true).ok();
            let deadline = Box::pin(tokio::time::sleep(self.silence));
            return (Connection { stream, silence: self.silence, deadline, _seat: seat }, peer);
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

/// It fails once no byte has moved, either way, for too long.
pub struct Connection {
    pub stream: TcpStream,
    silence: Duration,
    deadline: Pin<Box<Sleep>>,
    _seat: OwnedSemaphorePermit,
}

impl Connection {
    fn watch<T>(&mut self, cx: &mut Context, moved: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if moved.is_ready() {
            self.deadline.as_mut().reset(Instant::now() + self.silence);
            return moved;
        }
        ready!(self.deadline.as_mut().poll(cx));
        Poll::Ready(Err(ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let moved = Pin::new(&mut self.stream).poll_read(cx, buffer);
        self.watch(cx, moved)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let moved = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.watch(cx, moved)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_silent_connection_is_closed() {
        let (runtime, socket) =
            (tokio::runtime::Runtime::new().unwrap(), bind(([127, 0, 0, 1], 0).into(), "").unwrap());
        let (mut client, _entered) =
            (std::net::TcpStream::connect(socket.local_addr().unwrap()).unwrap(), runtime.enter());
        let listener = Listener { silence: Duration::from_millis(50), ..Listener::new(socket, 1).unwrap() };
        runtime.spawn(axum::serve(listener, axum::Router::new()).into_future());
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
    }
}
