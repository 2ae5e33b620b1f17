//! Protocols, certificates from files, logs and stopping.

use std::{
    io::{Read, Write},
    process::Command,
};

use super::{
    Server, assert_patches, await_line,
    client::{self, Client},
    job_review, mount, response,
};
use crate::harness::{Authority, FLAVORGUARD, KeyPair, Outcome, SERVICE_NAME, Sandbox, eventually};

#[test]
fn a_review_is_answered_over_http2() {
    let mut server = Server::start(&[]);
    server.client.config.alpn_protocols = vec![b"h2".to_vec()];
    let mut connection = server.client.connect().unwrap();
    assert_eq!(connection.conn.alpn_protocol(), Some(&b"h2"[..]));

    let frame = |kind: u8, flags: u8, stream: u8, payload: &[u8]| {
        [&u32::try_from(payload.len()).unwrap().to_be_bytes()[1..], &[kind, flags, 0, 0, 0, stream], payload].concat()
    };
    let (data, headers, settings, end_stream, end_headers) = (0, 1, 4, 1, 4);
    let request = [
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(),
        frame(settings, 0, 0, &[]),
        // HPACK for the method POST, the scheme https, a path and an authority.
        frame(headers, end_headers, 1, b"\x83\x87\x04\x07/mutate\x01\x07webhook"),
        frame(data, end_stream, 1, job_review("c6i").to_string().as_bytes()),
    ];
    connection.write_all(&request.concat()).unwrap();
    let body = loop {
        let mut head = [0; 9];
        connection.read_exact(&mut head).unwrap();
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        connection.read_exact(&mut payload).unwrap();
        if head[3] == data {
            break String::from_utf8(payload).unwrap();
        }
    };
    assert!(body.contains(r#""uid":"the-uid""#), "{body}");
}

#[test]
fn a_swapped_pair_is_served_and_a_half_written_one_is_not() {
    let mut server = Server::start(&[]);
    let authority = Authority::new("second");
    let pair = authority.issue(SERVICE_NAME);
    mount(&server.sandbox, "half", &KeyPair { cert: pair.cert.clone(), key: pair.key[..50].into() });
    await_line(&mut server.process, "keeping the last good certificate");
    assert_patches(&server.client);

    mount(&server.sandbox, "second", &pair);
    let client = Client::new(server.client.address, &authority.pem());
    eventually("the new pair", || client.is_served(&pair.cert));
    assert_patches(&client);
}

#[test]
fn with_a_client_ca_only_its_callers_are_served_and_it_can_change() {
    let sandbox = Sandbox::new();
    let [first, second] = ["callers", "later callers"].map(Authority::new);
    sandbox.write("callers.pem", first.pem());
    let server = Server::start_in(sandbox, &["--client-ca=callers.pem"]);
    let [first_caller, second_caller] = [&first, &second]
        .map(|issuer| Client::presenting(server.client.address, &server.authority.pem(), &issuer.issue("api-server")));
    assert_patches(&first_caller);
    assert!(server.client.post("/mutate", "").is_err() && second_caller.post("/mutate", "").is_err());

    server.sandbox.write("callers.pem", second.pem());
    eventually("the new client CA", || second_caller.post("/mutate", "").map_err(|error| error.to_string()));
    assert!(first_caller.post("/mutate", "").is_err());
}

#[test]
fn on_sigterm_it_turns_unready_keeps_serving_and_finishes_what_it_began() {
    let mut server = Server::start(&["--shutdown-delay=600"]);
    assert_eq!(server.ops("/readyz").0, 200);
    let review = job_review("c6i").to_string();
    server.process.signal("TERM");
    await_line(&mut server.process, "stopping");
    assert_eq!((server.ops("/readyz").0, server.ops("/healthz").0), (503, 200));
    let answer = server.client.post("/mutate", &review).unwrap();
    assert!(response(&answer)["allowed"] == true && answer.head.contains("connection: close"), "{answer:?}");

    // "100 Continue" shows that the request has reached its handler. SIGINT then cuts the delay short.
    let mut begun = server.client.connect().unwrap();
    let head = client::head("/mutate", review.len()).replace("\r\n\r\n", "\r\nexpect: 100-continue\r\n\r\n");
    begun.write_all(head.as_bytes()).unwrap();
    assert_eq!(client::answer(&mut begun).unwrap().status, 100);
    server.process.signal("INT");
    eventually("the listener to close", || server.client.connect().err().ok_or("it is open".into()));
    begun.write_all(review.as_bytes()).unwrap();
    assert_eq!(response(&client::answer(&mut begun).unwrap())["patchType"], "JSONPatch");
    assert!(server.process.wait().success());
}

#[test]
fn a_denial_is_logged_and_counted_without_the_object_and_a_quiet_review_is_only_counted() {
    let mut server = Server::start(&[]);
    assert_patches(&server.client);
    let mut review = job_review("no-such-family");
    review["request"]["name"] = "two\nlines".into();
    let denial = response(&server.client.post("/validate", review.to_string()).unwrap());
    assert_eq!(denial["allowed"], false);
    assert!(denial["auditAnnotations"].to_string().contains("invalid-annotation"), "{denial}");

    let line = await_line(&mut server.process, "reviewed");
    assert_eq!([&line["uid"], &line["verdict"], &line["rules"]], ["the-uid", "denied", "invalid-annotation"]);
    let log = server.process.log();
    assert!(!log.contains("hunter2") && log.lines().all(|line| line.starts_with('{')), "{log}");
    let (_, metrics) = server.ops("/metrics");
    for series in [
        r#"reviews_total{webhook="mutate",verdict="patched"}"#,
        r#"reviews_total{webhook="validate",verdict="denied"}"#,
        r#"findings_total{rule="invalid-annotation",severity="deny"}"#,
        r#"review_duration_seconds_count{webhook="validate"}"#,
        "ready",
    ] {
        assert!(metrics.contains(&format!("flavorguard_{series} 1\n")), "{series} in {metrics}");
    }
}

#[test]
fn a_server_that_cannot_start_exits_2_and_says_why() {
    let server = Server::start(&[]);
    server.sandbox.write("broken.yaml", "kind: [");
    let taken = server.client.address;
    for (args, reason) in [
        (format!("--manifests=cluster.yaml --listen={taken}"), "cannot listen on"),
        ("--listen=127.0.0.1:0 --manifests=broken.yaml".into(), "broken.yaml"),
        (
            "--listen=127.0.0.1:0 --manifests=cluster.yaml --tls-cert=absent --tls-key=absent".into(),
            "cannot read absent",
        ),
        ("--listen=127.0.0.1:0".into(), "set KUBECONFIG"),
    ] {
        let mut command = Command::new(FLAVORGUARD);
        command.current_dir(server.sandbox.path("")).env_clear().env("KUBECONFIG", "absent");
        command.args(["serve", "--ops-listen=127.0.0.1:0"]).args(args.split(' '));
        assert_eq!(command.output().unwrap().status.code(), Some(2));
        Outcome::of(&mut command).refused().saying(&[reason]);
    }
}
