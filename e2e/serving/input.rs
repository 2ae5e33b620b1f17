//! Requests that no API server would send, and large ones that it would.

use std::{
    io::{Read, Write},
    net::TcpStream,
    thread,
};

use serde_json::{Value, json};

use super::{Server, assert_patches, client, job_review, response};

const ROUTES: [&str; 2] = ["/validate", "/mutate"];

#[test]
fn what_is_not_a_review_gets_a_400_with_the_reason() {
    let server = Server::start(&[]);
    let good = job_review("c6i").to_string();
    let bodies: [(Vec<u8>, &str); 7] = [
        (Vec::new(), "not a JSON object"),
        (good[..good.len() / 2].into(), "EOF"),
        ("kind: AdmissionReview".into(), "not a JSON object"),
        (vec![0xff; 100], "utf-8"),
        (r#"{"request":"#.repeat(100_000).into(), "EOF"),
        ("{}".into(), "missing field"),
        (good.replace(r#""the-uid""#, "7").into(), "uid"),
    ];
    for (body, reason) in &bodies {
        for route in ROUTES {
            let answer = server.client.post(route, body).unwrap();
            assert!(
                answer.status == 400 && answer.body.to_lowercase().contains(&reason.to_lowercase()),
                "{reason}: {answer:?}"
            );
        }
    }
    assert!(server.ops("/metrics").1.contains("flavorguard_refused_requests_total{reason=\"malformed\"} 14\n"));
    assert_eq!(server.client.post("/elsewhere", &good).unwrap().status, 404);
    assert_patches(&server.client);
}

/// The JSON pointer of every value in a document.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => map.iter().map(|(key, child)| (key.replace('/', "~1"), child)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(token, child)| pointers(child, &format!("{at}/{token}")));
    below.chain([at.to_owned()]).collect()
}

#[test]
fn any_field_of_any_wrong_type_or_depth_gets_a_400_or_a_proper_answer() {
    let server = Server::start(&[]);
    let mut connection = server.client.connect().unwrap();
    let deep = format!("{}1{}", r#"{"a":["#.repeat(10_000), "]}".repeat(10_000));
    for pointer in pointers(&job_review("c6i"), "") {
        let mut review = job_review("c6i");
        *review.pointer_mut(&pointer).unwrap() = json!("HERE");
        for wrong in ["null", "true", "-1e999", "[]", "[null]", "{}", &deep] {
            for route in ROUTES {
                let body = review.to_string().replace(r#""HERE""#, wrong);
                let answer = client::post(&mut connection, route, body.as_bytes()).unwrap();
                if answer.status != 400 {
                    assert!(response(&answer)["allowed"].is_boolean(), "{pointer}");
                }
            }
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc, to read the peak memory")]
fn large_bodies_and_idle_connections_leave_good_reviews_answered_in_bounded_memory() {
    let server = Server::start(&[]);
    let idle: Vec<_> = (0..500).map(|_| server.client.connect().unwrap()).collect();
    let mut large = job_review("c6i");
    // A Job whose spec was this large would get no patch, since etcd could not store it.
    large["request"]["object"]["metadata"]["annotations"]["example.com/notes"] = "x".repeat(6_000_000).into();
    let large = large.to_string();
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                // On a slow enough machine, the last in line is told to retry.
                let mut answers = std::iter::repeat_with(|| server.client.post("/mutate", &large).unwrap()).take(10);
                let answer = answers.find(|answer| ![408, 429].contains(&answer.status)).unwrap();
                assert_eq!(response(&answer)["patchType"], "JSONPatch");
            });
        }
        for chunked in [false, true] {
            let client = &server.client;
            scope.spawn(move || {
                let mut connection = client.connect().unwrap();
                let megabyte = " ".repeat(1_000_000);
                let (head, piece) = match chunked {
                    true => (
                        "POST /mutate HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n".into(),
                        format!("f4240\r\n{megabyte}\r\n"),
                    ),
                    false => (client::head("/mutate", 100_000_000), megabyte),
                };
                connection.write_all(head.as_bytes()).unwrap();
                let _may_be_cut_off = (0..100).try_for_each(|_| connection.write_all(piece.as_bytes()));
                let answer = client::answer(&mut connection).unwrap();
                assert!(answer.status == 413 || chunked && [408, 429].contains(&answer.status), "{answer:?}");
            });
        }
        assert_patches(&server.client);
    });
    assert_patches(&server.client);
    drop(idle);

    // This is the limit that the byte budget exists to hold, and not a measure of speed.
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
    assert!(peak.is_some_and(|kib: u64| kib < 100 << 10), "the peak was {peak:?} KiB");
}

#[test]
fn a_caller_that_stalls_in_the_handshake_the_headers_or_the_body_is_cut_off() {
    let server = Server::start(&[]);
    let mut no_handshake = TcpStream::connect(server.client.address).unwrap();
    let [mut half_headers, mut half_body] = [(); 2].map(|()| server.client.connect().unwrap());
    half_headers.write_all(b"POST /validate HTTP/1.1\r\nhost:").unwrap();
    half_body.write_all((client::head("/validate", 100) + "{").as_bytes()).unwrap();
    assert_patches(&server.client);

    assert_eq!(client::answer(&mut half_body).unwrap().status, 408);
    assert_eq!(client::answer(&mut half_headers).unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
    no_handshake.set_read_timeout(half_body.sock.read_timeout().unwrap()).unwrap();
    assert_eq!(no_handshake.read(&mut [0]).unwrap(), 0);
}
