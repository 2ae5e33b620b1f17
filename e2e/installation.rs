//! What `manifests/` and `certs/` install.

use crate::harness::{ControlPlane, render, stream};

#[test]
fn the_manifests_apply_to_an_empty_cluster_without_a_warning() {
    let plane = ControlPlane::start();
    let mut objects = render("manifests");
    objects.iter_mut().for_each(|object| crate::harness::route(object, crate::harness::free_port(), None));
    plane.kubectl.apply(stream(&objects)).accepted().not_saying("Warning");
}
