//! The image that `E2E_IMAGE` names. `make e2e-image` builds it, and runs the scenarios against it as well.

use std::{fs, process::Command};

use crate::harness::{Certificates, ControlPlane, Installation, Outcome, container, project};

fn image() -> String {
    container::image().expect("this test needs E2E_IMAGE, which `make e2e-image` sets")
}

fn docker(args: &[&str]) -> Outcome {
    Outcome::of(Command::new("docker").args(args))
}

#[test]
#[ignore = "needs the image; run `make e2e-image`"]
fn the_image_is_one_layer_that_runs_as_a_user_and_credits_its_data() {
    let image = image();
    let description = &docker(&["image", "inspect", &image]).json()[0];
    assert_eq!(description["Config"]["User"], "65532:65532");
    assert_eq!(description["RootFS"]["Layers"].as_array().unwrap().len(), 1);

    // With no loader in the image, only a static binary can start.
    let version = docker(&["run", "--rm", "--network=none", "--read-only", &image, "--version"]).accepted();
    assert_eq!(version.stdout.lines().next(), Some(concat!("flavorguard ", env!("CARGO_PKG_VERSION"))));

    let id = docker(&["create", &image]).accepted().stdout.trim().to_owned();
    let archive = docker(&["cp", &format!("{id}:/NOTICE"), "-"]);
    docker(&["rm", &id]).accepted();
    let notice = fs::read_to_string(project("NOTICE")).unwrap();
    assert!(notice.contains("Spare Cores") && archive.accepted().stdout.contains(&notice));
}

#[test]
#[ignore = "needs the image; run `make e2e-image`"]
fn a_confined_container_enforces_and_then_stops_cleanly_as_process_1() {
    // Without an image, the installation would start the binary instead.
    image();
    let plane = ControlPlane::start();
    let mut replica = Installation::new(&plane, Certificates::Managed).start(&plane);
    replica.process.signal("TERM");
    assert!(replica.process.wait().success());
}
