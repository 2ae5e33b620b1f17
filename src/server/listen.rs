//! The two listeners, with the deadlines and buffer sizes that bound what a connection can hold.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use axum::Router;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use axum_server::{Handle, Server};

/// The time allowed for the TLS handshake, and again for the headers of the first request.
const OPENING_DEADLINE: Duration = Duration::from_secs(10);
/// The time allowed for the headers of a later request, idle time included. It outlasts the API server's own 90
/// seconds: if we closed first, a review sent at that moment would fail, and the API server does not retry.
const IDLE_DEADLINE: Duration = Duration::from_secs(120);
/// How many bytes one HTTP/1.1 connection or HTTP/2 stream may buffer before a handler reads them. This is also the
/// limit on headers.
const BUFFER: u32 = 64 << 10;
/// How many requests one HTTP/2 connection may carry at once. The API server opens another when it needs more.
const STREAMS: u32 = 32;

fn bounded(listener: TcpListener) -> io::Result<Server<SocketAddr>> {
    let mut server = axum_server::from_tcp(listener)?.first_request_timeout(OPENING_DEADLINE);
    let builder = server.http_builder();
    builder.http1().header_read_timeout(IDLE_DEADLINE).max_buf_size(BUFFER as usize);
    builder
        .http2()
        .max_concurrent_streams(STREAMS)
        .initial_stream_window_size(BUFFER)
        // The window has room for every stream, so that streams waiting for the byte budget cannot starve the stream
        // that holds it.
        .initial_connection_window_size(BUFFER * STREAMS)
        .keep_alive_interval(IDLE_DEADLINE);
    Ok(server)
}

/// Serves `routes` over TLS until `handle` says to stop.
pub async fn https(
    listener: TcpListener,
    tls: RustlsConfig,
    routes: Router,
    handle: Handle<SocketAddr>,
) -> io::Result<()> {
    let acceptor = RustlsAcceptor::new(tls).handshake_timeout(OPENING_DEADLINE).acceptor(NoDelayAcceptor::new());
    bounded(listener)?.acceptor(acceptor).handle(handle).serve(routes.into_make_service()).await
}

/// Serves `routes` in the clear, for ever.
pub async fn http(listener: TcpListener, routes: Router) -> io::Result<()> {
    bounded(listener)?.serve(routes.into_make_service()).await
}
