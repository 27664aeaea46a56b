//! Row similarity against brute force.

use super::*;
use crate::input::Matrix;
use crate::runtime::random::Seed;

fn generate_values(len: usize, seed: u64) -> Vec<f64> {
    (0..len).map(|index| Seed(seed).branch(index as u64).unit()).collect()
}

#[test]
fn hashes_and_frequencies_match_brute_force() {
    let (row_count, column_count) = (700, 3);
    let levels = [0.0, -0.0, 1.0, 1.0, f64::NAN, -f64::NAN, 2.5];
    let values: Vec<_> = generate_values(row_count * column_count, 0)
        .iter()
        .map(|unit| levels[(unit * 7.0) as usize])
        .collect();
    let x = Features::Matrix(Matrix::from_columns(&values, row_count, column_count));
    let ids = Vec::from_iter(0..row_count as u32);
    let (hashes, sums) = (hash_rows(x, &ids), compute_log_frequencies(x, &ids, &ids));
    let are_equal = |column: usize, rows: [usize; 2]| {
        let [a, b] = rows.map(|row| values[column * row_count + row]);
        a == b || (a.is_nan() && b.is_nan())
    };
    for row in 0..row_count {
        let count_equal =
            |column| (0..row_count).filter(|&other| are_equal(column, [row, other])).count();
        let expected: f64 = (0..column_count)
            .map(|column| (count_equal(column) as f64 / row_count as f64).ln())
            .sum();
        assert!((sums[row] - expected).abs() < 1e-9);
        for other in 0..row {
            let is_duplicate = (0..column_count).all(|column| are_equal(column, [row, other]));
            assert_eq!(hashes[row] == hashes[other], is_duplicate);
        }
    }
}

#[test]
fn near_duplicates_share_a_cluster() {
    let (cluster_count, row_count, column_count) = (500, 1500, 8);
    let (centers, noise) = (
        generate_values(cluster_count * column_count, 1),
        generate_values(row_count * column_count, 2),
    );
    let get_value = |index: usize| {
        centers[index / row_count * cluster_count + index % cluster_count] + noise[index] / 50.0
    };
    let values: Vec<_> = (0..row_count * column_count).map(get_value).collect();
    let x = Features::Matrix(Matrix::from_columns(&values, row_count, column_count));
    let ids = Vec::from_iter(0..row_count as u32);
    let (indexed, queries) = ids.split_at(2 * cluster_count);
    let index = NeighborIndex::new(x, indexed, (0..column_count).collect()).unwrap();

    let exact = index.find_exact_neighbors(indexed, 1).unwrap();
    let clusters = index.find_clusters(2.5, 16);
    let nearest = NeighborIndex::from_bytes(&index.to_bytes()).unwrap().find_nearest(x, queries);
    for row in 0..cluster_count {
        let duplicate = row + cluster_count;
        assert_eq!(exact[row][1] as usize, duplicate);
        assert_eq!(clusters[row], [exact[row][0], clusters[duplicate][1]]);
        assert_eq!(clusters[row][1] as usize % cluster_count, row);
        assert_eq!(nearest[row][1] as usize % cluster_count, row);
    }
}
