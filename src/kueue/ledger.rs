//! The quota tree with what is in use: how much each queue could be given now, and whether it would have to borrow.
//!
//! The arithmetic follows `resource_node.go` in Kueue's scheduler cache. A queue or cohort uses the quota that its lending
//! limit keeps for it first, and only the rest of its use is charged to its parent.

use std::collections::{BTreeMap, HashMap};

use super::lending::ResourceNode;
use super::quota::quotas_in;
use super::{ClusterQueue, FlavorResource, QuotaTree, ResourceGroup};
use crate::k8s::{Name, Quantity};

/// A ClusterQueue or a cohort in a [`Ledger`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Member(usize);

/// The quota and the use of every ClusterQueue and cohort.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// A parent comes before its children.
    members: Vec<Books>,
    queues: HashMap<Name, Member>,
}

#[derive(Clone, Debug)]
struct Books {
    name: Name,
    parent: Option<Member>,
    /// The number of steps down to the furthest member beneath it, which is 0 for a ClusterQueue.
    height: usize,
    accounts: BTreeMap<FlavorResource, Account>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Account {
    node: ResourceNode,
    used: Quantity,
}

impl Account {
    /// The unused part of what the lending limit keeps for this member alone.
    fn local_available(self) -> Quantity {
        (self.node.local_quota() - self.used).max(Quantity::ZERO)
    }

    fn charged_to_parent(self) -> Quantity {
        (self.used - self.node.local_quota()).max(Quantity::ZERO)
    }
}

impl Ledger {
    /// A ledger in which nothing is in use. A queue beneath a cycle of cohorts stands alone.
    pub fn new<'a>(queues: impl Iterator<Item = &'a ClusterQueue>, tree: &QuotaTree) -> Self {
        let mut ledger = Self::default();
        let mut cohorts: HashMap<&Name, Member> = HashMap::new();
        let parent_of = |name: &Name| tree.cohort(name).and_then(|cohort| cohort.parent.as_ref());
        for root in tree.named_cohorts().filter(|name| parent_of(name).is_none()) {
            for name in tree.subtree(root) {
                let groups = tree.cohort(name).map_or(&[][..], |cohort| &cohort.resource_groups);
                let parent = parent_of(name).and_then(|parent| cohorts.get(parent).copied());
                cohorts.insert(name, ledger.open(name, parent, groups));
            }
        }
        for queue in queues {
            let parent = queue.cohort.as_ref().and_then(|cohort| cohorts.get(cohort).copied());
            let member = ledger.open(&queue.metadata.name, parent, &queue.resource_groups);
            ledger.queues.insert(queue.metadata.name.clone(), member);
        }
        (0..ledger.members.len()).rev().for_each(|index| ledger.lend_to_parent(index));
        ledger
    }

    fn open(&mut self, name: &Name, parent: Option<Member>, groups: &[ResourceGroup]) -> Member {
        let unused = |quota| Account { node: ResourceNode::of(quota), used: Quantity::ZERO };
        let accounts = quotas_in(groups).into_iter().map(|(key, quota)| (key, unused(quota))).collect();
        self.members.push(Books { name: name.clone(), parent, height: 0, accounts });
        Member(self.members.len() - 1)
    }

    fn lend_to_parent(&mut self, index: usize) {
        let (earlier, rest) = self.members.split_at_mut(index);
        let child = &rest[0];
        let Some(parent) = child.parent.map(|Member(parent)| &mut earlier[parent]) else { return };
        parent.height = parent.height.max(child.height + 1);
        for (key, account) in &child.accounts {
            parent.accounts.entry(key.clone()).or_default().node.receive(account.node);
        }
    }

    pub fn queue(&self, name: &str) -> Option<Member> {
        self.queues.get(name).copied()
    }

    pub fn name(&self, member: Member) -> &Name {
        &self.members[member.0].name
    }

    pub fn parent(&self, member: Member) -> Option<Member> {
        self.members[member.0].parent
    }

    /// `member`, its parent, and so on up to the root.
    pub fn path(&self, member: Member) -> impl Iterator<Item = Member> {
        std::iter::successors(Some(member), |member| self.parent(*member))
    }

    pub fn root(&self, member: Member) -> Member {
        self.path(member).last().unwrap_or(member)
    }

    fn account(&self, member: Member, key: &FlavorResource) -> Account {
        self.members[member.0].accounts.get(key).copied().unwrap_or_default()
    }

    /// A queue's nominal quota, or a cohort's with all that is lent to it.
    pub fn quota(&self, member: Member, key: &FlavorResource) -> Quantity {
        self.account(member, key).node.subtree_quota
    }

    pub fn used(&self, member: Member, key: &FlavorResource) -> Quantity {
        self.account(member, key).used
    }

    pub fn borrowing_limit(&self, member: Member, key: &FlavorResource) -> Option<Quantity> {
        self.account(member, key).node.borrowing_limit
    }

    /// Each ClusterQueue with each resource of a flavor that it uses.
    pub fn in_use(&self) -> impl Iterator<Item = (Member, &FlavorResource)> {
        self.queues.values().flat_map(|queue| {
            let accounts = self.members[queue.0].accounts.iter();
            accounts.filter(|(_, account)| account.used.is_positive()).map(|(key, _)| (*queue, key))
        })
    }

    /// Adds to a queue's use. A negative amount takes from it.
    pub fn charge(&mut self, queue: Member, key: &FlavorResource, mut amount: Quantity) {
        let mut next = Some(queue);
        while let Some(member) = next.filter(|_| amount != Quantity::ZERO) {
            let books = &mut self.members[member.0];
            let account = books.accounts.entry(key.clone()).or_default();
            let before = account.charged_to_parent();
            account.used = account.used + amount;
            (amount, next) = (account.charged_to_parent() - before, books.parent);
        }
    }

    /// How much `queue` could be given now without evicting anything, its own and borrowed.
    pub fn available(&self, queue: Member, key: &FlavorResource) -> Quantity {
        let at_root = |root: Account| root.node.subtree_quota - root.used;
        let below = |at_parent: Quantity, account: Account| {
            let left_by_limit = |limit| account.node.lent() - account.charged_to_parent() + limit;
            let from_parent =
                account.node.borrowing_limit.map_or(at_parent, |limit| at_parent.min(left_by_limit(limit)));
            account.local_available() + from_parent
        };
        self.down_from_root(queue, key, at_root, below).max(Quantity::ZERO)
    }

    /// How much `queue` could be given if nothing were in use.
    pub fn potential_available(&self, queue: Member, key: &FlavorResource) -> Quantity {
        let below = |at_parent, account: Account| account.node.potential_available(at_parent);
        self.down_from_root(queue, key, |root| root.node.subtree_quota, below)
    }

    fn down_from_root(
        &self,
        queue: Member,
        key: &FlavorResource,
        at_root: impl Fn(Account) -> Quantity,
        below: impl Fn(Quantity, Account) -> Quantity,
    ) -> Quantity {
        let mut accounts: Vec<Account> = self.path(queue).map(|member| self.account(member, key)).collect();
        let root = accounts.pop().unwrap_or_default();
        accounts.into_iter().rev().fold(at_root(root), below)
    }

    /// Whether `member` would use more than its quota if it used `more`.
    pub fn exceeds_quota_with(&self, member: Member, key: &FlavorResource, more: Quantity) -> bool {
        let account = self.account(member, key);
        account.used + more > account.node.subtree_quota
    }

    /// The lowest of `queue` and the cohorts above it whose own quota still has room for all of `amounts`.
    pub fn lowest_with_room(&self, queue: Member, amounts: &[(FlavorResource, Quantity)]) -> Option<Member> {
        let mut left: Vec<Quantity> = amounts.iter().map(|(_, amount)| *amount).collect();
        self.path(queue).find(|member| {
            let mut has_room = true;
            for ((key, _), left) in amounts.iter().zip(&mut left) {
                has_room &= !self.exceeds_quota_with(*member, key, *left);
                *left = (*left - self.account(*member, key).local_available()).max(Quantity::ZERO);
            }
            has_room
        })
    }

    /// How far up the tree `queue` has to reach for `amount`: 0 for its own quota, 1 for its cohort's, and so on.
    pub fn borrowing_level(&self, queue: Member, key: &FlavorResource, amount: Quantity) -> usize {
        let lender = self.lowest_with_room(queue, &[(key.clone(), amount)]).unwrap_or_else(|| self.root(queue));
        self.members[lender.0].height
    }
}
