//! flavorguard on a real API server, driven through kubectl. `docs/testing.md` lists the settings.
//!
//! A test that any cluster can host starts with [`harness::Scenario`] and lives under `scenarios`. One that stops or
//! breaks something starts a [`harness::ControlPlane`] of its own. Those under `kubelet` need running Pods, and so kind.

mod demo;
mod examples;
mod faults;
mod forecasts;
mod harness;
mod installation;
mod kubelet;
mod objects;
mod out_of_time;
mod registration;
mod scenarios;
mod serving;
mod settings;
mod shipping;
mod traffic;
mod yaml;
