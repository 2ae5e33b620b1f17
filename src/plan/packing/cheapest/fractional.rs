//! The best filling of one node if pods could be cut: a four-row LP, solved by the long-step dual simplex.

/// A kind of pod, sized in shares of the node.
pub struct Piece {
    pub value: f64,
    pub shares: [f64; 4],
    pub most: f64,
}

/// Four rows need few steps; stopping early only loosens the bound.
const MAX_STEPS: usize = 16;

pub fn dot(a: [f64; 4], b: [f64; 4]) -> f64 {
    (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])
}

/// Returns an upper bound on the worth of any filling. It holds for any non-negative `rates`, each of which is a price
/// for all of the node's room in one resource.
pub fn ceiling(pieces: impl Iterator<Item = Piece>, rates: [f64; 4]) -> f64 {
    let profits = pieces.map(|piece| piece.most * (piece.value - dot(rates, piece.shares)).max(0.0));
    profits.sum::<f64>() + rates.iter().sum::<f64>()
}

/// Returns the rates that give the lowest [`ceiling`], and how much of each piece the best filling takes.
pub fn solve(pieces: impl Iterator<Item = Piece>) -> ([f64; 4], Vec<f64>) {
    let unit = |row: usize| std::array::from_fn(|column| f64::from(row == column));
    let mut pieces: Vec<Piece> = pieces.collect();
    let count = pieces.len();
    pieces.extend((0..4).map(|row| Piece { value: 0.0, shares: unit(row), most: 1.0 }));

    let mut basis: [usize; 4] = std::array::from_fn(|row| count + row);
    let mut inverse: [[f64; 4]; 4] = std::array::from_fn(unit);
    let mut rates = [0.0; 4];
    // Every piece outside the basis is taken whole or not at all.
    let mut taken: Vec<f64> = pieces.iter().map(|piece| if piece.value > 0.0 { piece.most } else { 0.0 }).collect();
    let mut breakpoints: Vec<(f64, usize, f64)> = Vec::new();
    for _ in 0..MAX_STEPS {
        basis.iter().for_each(|&piece| taken[piece] = 0.0);
        let mut free = [1.0; 4];
        for (piece, taken) in pieces.iter().zip(&taken) {
            free = std::array::from_fn(|row| free[row] - taken * piece.shares[row]);
        }
        (0..4).for_each(|row| taken[basis[row]] = dot(inverse[row], free));
        let excess = basis.map(|piece| taken[piece] - taken[piece].clamp(0.0, pieces[piece].most));
        let row = (0..4).fold(0, |worst, row| if excess[row].abs() > excess[worst].abs() { row } else { worst });
        if excess[row].abs() < 1e-9 {
            break;
        }

        breakpoints.clear();
        for (index, piece) in pieces.iter().enumerate() {
            let slope = dot(inverse[row], piece.shares) * excess[row].signum();
            let helps = if taken[index] > 0.0 { slope < -1e-11 } else { slope > 1e-11 };
            if helps && !basis.contains(&index) {
                let distance = ((piece.value - dot(rates, piece.shares)) / slope).abs();
                breakpoints.push((distance, index, slope.abs() * piece.most));
            }
        }
        breakpoints.sort_unstable_by_key(|&(distance, index, _)| (distance.to_bits(), index));
        let mut remaining = excess[row].abs();
        let Some(&(_, entering, _)) = breakpoints.iter().find(|&&(_, index, relief)| {
            remaining -= relief;
            taken[index] = pieces[index].most - taken[index];
            remaining <= 0.0
        }) else {
            break;
        };

        taken[basis[row]] = if excess[row] > 0.0 { pieces[basis[row]].most } else { 0.0 };
        let Piece { value, shares, .. } = pieces[entering];
        let direction = inverse.map(|line| dot(line, shares));
        let pivot = inverse[row].map(|x| x / direction[row]);
        let profit = value - dot(rates, shares);
        rates = std::array::from_fn(|column| rates[column] + profit * pivot[column]);
        inverse = std::array::from_fn(|line| std::array::from_fn(|c| inverse[line][c] - direction[line] * pivot[c]));
        (inverse[row], basis[row]) = (pivot, entering);
    }
    taken.truncate(count);
    (rates.map(|rate| rate.max(0.0)), taken)
}
