//! The image that `E2E_IMAGE` names. `make e2e-image` builds it, and runs the scenarios against it as well.

use std::{fs, process::Command};

use super::skip;
use crate::harness::{Certificates, ControlPlane, Installation, Outcome, container, project};

fn image() -> Option<String> {
    let image = container::image();
    if image.is_none() {
        skip("E2E_IMAGE is not set, as `make e2e-image` would do");
    }
    image
}

fn docker(args: &[&str]) -> Outcome {
    Outcome::of(Command::new("docker").args(args))
}

#[test]
fn the_image_is_one_layer_that_runs_as_a_user_and_credits_its_data() {
    let Some(image) = image() else { return };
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
fn a_confined_container_enforces_and_then_stops_cleanly_as_process_1() {
    let Some(_) = image() else { return };
    let plane = ControlPlane::start();
    let mut replica = Installation::new(&plane, Certificates::Managed).start(&plane);
    replica.process.signal("TERM");
    assert!(replica.process.wait().success());
}
