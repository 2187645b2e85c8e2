//! HTTP: the page, and the answers to its questions. No request names a file.

use super::access::{self, Access, Resource};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;
use tracemill_report::html::ServedRun;

const LONGEST_QUESTION: usize = 16 << 20;
/// After a failure to accept, as when there are too many connections.
const PAUSE: Duration = Duration::from_millis(100);

type Reply = Response<Full<Bytes>>;

struct Site {
    access: Access,
    run: ServedRun,
}

/// Returns only if it cannot start.
pub fn serve(listener: std::net::TcpListener, access: Access, run: ServedRun) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let site = Rc::new(RefCell::new(Site { access, run }));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(PAUSE).await;
                continue;
            };
            // Without it the answers only come a little later.
            _ = stream.set_nodelay(true);
            let site = site.clone();
            let service = service_fn(move |request| respond(site.clone(), request));
            let connection =
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service);
            tokio::task::spawn_local(connection);
        }
    })
}

async fn respond(site: Rc<RefCell<Site>>, request: Request<Incoming>) -> hyper::http::Result<Reply> {
    let host = request.headers().get(header::HOST).map(HeaderValue::to_str);
    if !host.is_some_and(|host| host.is_ok_and(access::is_loopback)) {
        return refusal(StatusCode::FORBIDDEN, "Use 127.0.0.1 or localhost in the address.");
    }
    let resource = site.borrow_mut().access.resource(request.uri().path());
    match (resource, request.method()) {
        (Some(Resource::Page), &Method::GET) => {
            reply(StatusCode::OK, "text/html").body(site.borrow().run.page().to_vec().into())
        }
        (Some(Resource::Launch), &Method::GET) => reply(StatusCode::SEE_OTHER, "text/plain")
            .header(header::LOCATION, site.borrow().access.page_path())
            .body(Full::default()),
        (Some(Resource::Answer), &Method::POST) => {
            match Limited::new(request.into_body(), LONGEST_QUESTION).collect().await {
                Ok(question) => answer(&mut site.borrow_mut().run, &question.to_bytes()),
                Err(error) => refusal(StatusCode::BAD_REQUEST, &error.to_string()),
            }
        }
        _ => refusal(StatusCode::NOT_FOUND, "Use the whole address that tracemill view printed."),
    }
}

fn answer(run: &mut ServedRun, question: &[u8]) -> hyper::http::Result<Reply> {
    match run.answer(question) {
        Ok(answer) => reply(StatusCode::OK, "application/json").body(answer.into()),
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            refusal(StatusCode::BAD_REQUEST, &error.to_string())
        }
        Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, &format!("cannot read the index: {error}")),
    }
}

fn reply(status: StatusCode, content_type: &str) -> hyper::http::response::Builder {
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, format!("{content_type}; charset=utf-8"))
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::REFERRER_POLICY, "no-referrer")
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::X_FRAME_OPTIONS, "DENY")
}

fn refusal(status: StatusCode, reason: &str) -> hyper::http::Result<Reply> {
    reply(status, "text/plain").body(format!("{reason}\n").into())
}
