//! A list of requests that finds the first one to fit a node without looking at each.

use super::{NodeResource, ResourceVector};

/// What the requests in one branch of the tree have in common.
#[derive(Clone, Copy)]
struct Branch {
    /// The least amount of each resource that any of them needs.
    least: ResourceVector,
    /// The lowest of their positions in the list.
    first: usize,
}

/// The requests that still need a node, as a k-d tree in which requests of like cpu and memory are neighbours.
pub struct Unplaced {
    /// The root is at 1, the children of `n` are at `2n` and `2n + 1`, and the second half holds the leaves. A branch
    /// with no request left is None.
    tree: Vec<Option<Branch>>,
    /// Where in `tree` the request at each position is.
    leaf_of: Vec<usize>,
}

impl Unplaced {
    pub fn new(requests: impl Iterator<Item = ResourceVector>) -> Self {
        let mut leaves: Vec<Branch> = requests.enumerate().map(|(first, least)| Branch { least, first }).collect();
        let width = leaves.len().next_power_of_two();
        let resources = [NodeResource::Cpu, NodeResource::Memory].into_iter().cycle();
        for (level, resource) in (0..width.ilog2()).zip(resources) {
            let half = width >> (level + 1);
            for branch in leaves.chunks_mut(2 * half).filter(|branch| branch.len() > half) {
                branch.select_nth_unstable_by_key(half, |leaf| leaf.least[resource]);
            }
        }
        let mut unplaced = Self { tree: vec![None; 2 * width], leaf_of: vec![0; leaves.len()] };
        for (at, leaf) in (width..).zip(leaves) {
            (unplaced.tree[at], unplaced.leaf_of[leaf.first]) = (Some(leaf), at);
        }
        (1..width).rev().for_each(|at| unplaced.refresh(at));
        unplaced
    }

    pub fn remove(&mut self, position: usize) {
        let mut at = self.leaf_of[position];
        self.tree[at] = None;
        while at > 1 {
            at /= 2;
            self.refresh(at);
        }
    }

    /// Returns the position of the first request that `free` holds.
    pub fn first_fitting(&self, free: ResourceVector) -> Option<usize> {
        self.search(1, free, None)
    }

    /// Returns the first position in the branch `at` whose request fits, unless the one `found` so far is earlier.
    fn search(&self, at: usize, free: ResourceVector, found: Option<usize>) -> Option<usize> {
        let is_promising = |branch: &Branch| free.holds(branch.least) && found.is_none_or(|found| branch.first < found);
        let Some(branch) = self.tree[at].filter(is_promising) else { return found };
        if 2 * at >= self.tree.len() {
            return Some(branch.first);
        }
        // The child with the earlier request goes first, since a fit there often rules out the other.
        let is_left_earlier = self.tree[2 * at].is_some_and(|left| left.first == branch.first);
        let children = if is_left_earlier { [2 * at, 2 * at + 1] } else { [2 * at + 1, 2 * at] };
        children.into_iter().fold(found, |found, child| self.search(child, free, found))
    }

    fn refresh(&mut self, at: usize) {
        let both = |a: Branch, b: Branch| Branch { least: a.least.zip(b.least, u64::min), first: a.first.min(b.first) };
        self.tree[at] = self.tree[2 * at..][..2].iter().flatten().copied().reduce(both);
    }
}
