//! The covering LP behind column generation: minimise `cost . x` so that `A x >= demand`.
//!
//! Column generation solves it hundreds of times, each with a few more columns. The LP crates that need no native
//! library cannot add a column to a solved problem, so this is a small primal simplex that keeps its basis. Nothing
//! depends on its accuracy: bounds are derived afresh from its duals, and plans are rebuilt in integers.

use super::Budget;

/// A column enters the basis if it saves this share of its cost.
const SAVING: f64 = 1e-7;
/// Smaller pivots would magnify rounding errors.
const PIVOT: f64 = 1e-7;
/// Demands are raised by up to this much, unevenly, so that ties cannot make the pivots cycle.
const NUDGE: f64 = 1e-6;
/// The solution may miss a demand by this share before the basis is rebuilt.
const DRIFT: f64 = 1e-6;

/// One way to cover some rows.
pub struct Column<T> {
    pub cost: f64,
    pub entries: Vec<(usize, f64)>,
    /// What the column stands for, in the terms of the caller.
    pub tag: T,
}

impl<T> Column<T> {
    fn worth(&self, duals: &[f64]) -> f64 {
        self.entries.iter().map(|&(row, amount)| duals[row] * amount).sum()
    }
}

#[derive(Clone, Copy)]
enum Variable {
    Column(usize),
    Surplus(usize),
}

/// A covering LP with its current basis.
pub struct Cover<T> {
    demand: Vec<f64>,
    /// The first columns each cover one row, in order, and form the starting basis.
    columns: Vec<Column<T>>,
    basis: Vec<Variable>,
    values: Vec<f64>,
    /// The basis's inverse, dense, row by row.
    inverse: Vec<f64>,
    duals: Vec<f64>,
    /// For each column, an estimate of the squared length of its edge (Devex pricing).
    weights: Vec<f64>,
    /// The last pivot's row of the inverse, scaled so that it brings `weights` up to date.
    last_pivot: Vec<f64>,
}

impl<T> Cover<T> {
    /// Starts from `singles`, where column `i` has one entry, in row `i`.
    pub fn new(demand: impl Iterator<Item = f64>, singles: Vec<Column<T>>) -> Self {
        let demand = demand.enumerate().map(|(row, need)| need + NUDGE * (0.618_034 * (row + 1) as f64).fract());
        let (basis, values, inverse, duals, weights, last_pivot) = Default::default();
        let mut cover =
            Self { demand: demand.collect(), columns: singles, basis, values, inverse, duals, weights, last_pivot };
        cover.restart();
        cover
    }

    fn restart(&mut self) {
        let rows = self.demand.len();
        let amount = |row: usize| self.columns[row].entries[0].1;
        self.basis = (0..rows).map(Variable::Column).collect();
        self.values = (0..rows).map(|row| self.demand[row] / amount(row)).collect();
        self.duals = (0..rows).map(|row| self.columns[row].cost / amount(row)).collect();
        self.inverse = vec![0.0; rows * rows];
        for row in 0..rows {
            self.inverse[row * rows + row] = 1.0 / amount(row);
        }
    }

    pub fn add(&mut self, column: Column<T>) {
        self.columns.push(column);
    }

    /// What one more unit of each row would cost.
    pub fn duals(&self) -> Vec<f64> {
        self.duals.iter().map(|dual| dual.max(0.0)).collect()
    }

    /// The columns in use, and how much of each.
    pub fn solution(&self) -> impl Iterator<Item = (&Column<T>, f64)> {
        self.basis.iter().zip(&self.values).filter_map(|(variable, &value)| match *variable {
            Variable::Column(column) => Some((&self.columns[column], value)),
            Variable::Surplus(_) => None,
        })
    }

    pub fn cost(&self) -> f64 {
        self.solution().map(|(column, value)| column.cost * value).sum()
    }

    pub fn into_tags(self) -> impl Iterator<Item = T> {
        self.columns.into_iter().map(|column| column.tag)
    }

    /// Pivots until no column helps or the effort spent reaches `until`. The solution is feasible after every step.
    pub fn solve(&mut self, until: u64, budget: &mut Budget) {
        if self.has_drifted() {
            self.restart();
        }
        let rows = self.demand.len();
        let entries: usize = self.columns.iter().map(|column| column.entries.len() + 4).sum();
        self.weights = vec![1.0; self.columns.len()];
        self.last_pivot = vec![0.0; rows];
        for _ in 0..50 * (rows + 10) {
            let Some((entering, saving)) = self.entering() else { return };
            let Some(changed) = self.pivot(entering, saving) else { return };
            budget.spend(3 * entries / 2 + 20 * rows + changed * rows / 3);
            if !budget.allows(until) {
                return;
            }
        }
    }

    /// Forgets the unused columns that are furthest from helping, so that `keep` of them remain.
    pub fn prune(&mut self, keep: usize) {
        let rows = self.demand.len();
        if self.columns.len() <= 2 * (rows + keep) {
            return;
        }
        let mut merit: Vec<f64> = self.columns.iter().map(|column| column.worth(&self.duals) / column.cost).collect();
        merit[..rows].fill(f64::INFINITY);
        for variable in &self.basis {
            if let Variable::Column(column) = *variable {
                merit[column] = f64::INFINITY;
            }
        }
        let cut = *merit.clone().select_nth_unstable_by(2 * rows + keep, |a, b| b.total_cmp(a)).1;
        let kept: Vec<usize> = (0..merit.len()).filter(|&column| merit[column] > cut).collect();
        for variable in &mut self.basis {
            if let Variable::Column(column) = variable {
                *column = kept.partition_point(|earlier| earlier < column);
            }
        }
        let mut merit = merit.into_iter();
        self.columns.retain(|_| merit.next().is_some_and(|merit| merit > cut));
    }

    fn has_drifted(&self) -> bool {
        let mut covered = vec![0.0; self.demand.len()];
        for (column, value) in self.solution() {
            for &(row, amount) in &column.entries {
                covered[row] += amount * value;
            }
        }
        !covered.iter().zip(&self.demand).all(|(covered, need)| *covered >= need * (1.0 - DRIFT))
    }

    /// Returns the variable that saves most for its size, and what a unit of it saves.
    fn entering(&mut self) -> Option<(Variable, f64)> {
        let scale = self.duals.iter().fold(0.0, |most: f64, dual| most.max(*dual));
        let lowest = self.duals.iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1));
        if let Some((row, dual)) = lowest.filter(|(_, dual)| **dual < -SAVING * scale) {
            return Some((Variable::Surplus(row), -dual));
        }
        let (mut best, mut steepest) = (None, 0.0);
        for (index, (column, weight)) in self.columns.iter().zip(&mut self.weights).enumerate() {
            let (mut saving, mut along) = (-column.cost, 0.0);
            for &(row, amount) in &column.entries {
                saving += self.duals[row] * amount;
                along += self.last_pivot[row] * amount;
            }
            *weight = weight.max(along * along);
            if saving > SAVING * column.cost && saving * saving > steepest * *weight {
                (best, steepest) = (Some((Variable::Column(index), saving)), saving * saving / *weight);
            }
        }
        best
    }

    /// Brings `entering` into the basis. Returns how many rows of the inverse changed, or None if no row limits the
    /// step.
    fn pivot(&mut self, entering: Variable, saving: f64) -> Option<usize> {
        let rows = self.demand.len();
        let entries = match entering {
            Variable::Column(column) => self.columns[column].entries.as_slice(),
            Variable::Surplus(row) => &[(row, -1.0)],
        };
        let along = |line: &[f64]| entries.iter().map(|&(row, amount)| line[row] * amount).sum();
        let direction: Vec<f64> = self.inverse.chunks_exact(rows).map(along).collect();
        let limits = (0..rows).filter(|&row| direction[row] > PIVOT);
        let limits = limits.map(|row| (row, self.values[row].max(0.0) / direction[row]));
        let (leaving, step) = limits.min_by(|a, b| a.1.total_cmp(&b.1))?;

        let pivot: Vec<f64> = self.inverse[leaving * rows..][..rows].iter().map(|x| x / direction[leaving]).collect();
        for ((line, value), &factor) in self.inverse.chunks_exact_mut(rows).zip(&mut self.values).zip(&direction) {
            if factor.abs() > 1e-13 {
                line.iter_mut().zip(&pivot).for_each(|(x, p)| *x -= factor * p);
                *value -= factor * step;
            }
        }
        self.duals.iter_mut().zip(&pivot).for_each(|(dual, p)| *dual -= saving * p);
        self.inverse[leaving * rows..][..rows].copy_from_slice(&pivot);
        (self.basis[leaving], self.values[leaving]) = (entering, step);
        let length = direction.iter().map(|x| x * x).sum::<f64>().sqrt();
        self.last_pivot = pivot.iter().map(|x| x * length).collect();
        Some(direction.iter().filter(|factor| factor.abs() > 1e-13).count())
    }
}
