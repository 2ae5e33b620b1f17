//! The order in which open nodes are offered a pod.
//!
//! Most nodes are nearly full, and offering every pod to each of them would take time in the square of the pods. So a
//! node that refuses a pod is set aside, until a pod comes that asks for little enough of what the node is short of.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{NodeResource, ResourceVector};

/// A node's place in the line. The lowest rank goes first, and then the lowest index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub rank: u64,
    pub index: usize,
}

#[derive(Default)]
pub struct WaitingLine {
    waiting: BinaryHeap<Reverse<Place>>,
    /// For each resource, the nodes that are short of it, each with how much of it they have left.
    aside: [BinaryHeap<(u64, Place)>; 4],
}

impl WaitingLine {
    pub fn join(&mut self, place: Place) {
        self.waiting.push(Reverse(place));
    }

    pub fn take_first(&mut self) -> Option<Place> {
        self.waiting.pop().map(|Reverse(place)| place)
    }

    /// Keeps out a node that has refused `request`, and that can take no pod larger than `spare`.
    pub fn set_aside(&mut self, place: Place, spare: ResourceVector, request: ResourceVector) {
        let shares = spare.shares(request);
        // Of two resources that are both used up, the pod limit is the one that no later pod can do without.
        let requested = NodeResource::ALL.into_iter().rev().filter(|&resource| request[resource] > 0);
        let scarcest = requested.min_by(|&a, &b| shares[a as usize].total_cmp(&shares[b as usize]));
        let scarcest = scarcest.unwrap_or(NodeResource::Pods);
        self.aside[scarcest as usize].push((spare[scarcest], place));
    }

    /// Brings back every node that may have room for `request`.
    pub fn recall_for(&mut self, request: ResourceVector) {
        for (aside, needed) in self.aside.iter_mut().zip(request.0) {
            while let Some(&(_, place)) = aside.peek().filter(|(spare, _)| *spare >= needed) {
                aside.pop();
                self.waiting.push(Reverse(place));
            }
        }
    }
}
