//! Weighted quantiles by selection, without a sort.

/// The value with this share of the weight at or below it. If the share falls between two values,
/// it is their mean. Takes at least one pair of a value and its weight.
pub fn weighted_quantile(mut items: &mut [(f64, f64)], quantile: f64) -> f64 {
    let weight_of = |items: &[(f64, f64)]| items.iter().map(|&(_, weight)| weight).sum::<f64>();
    let mut wanted = quantile * weight_of(items);
    let mut next_above = None;
    while items.len() > 1 {
        let middle = items.len() / 2;
        items.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (below, above) = items.split_at_mut(middle);
        let weight_below = weight_of(below);
        if wanted <= weight_below {
            (next_above, items) = (Some(above[0].0), below);
        } else {
            (wanted, items) = (wanted - weight_below, above);
        }
    }
    let (value, weight) = items[0];
    next_above.filter(|_| wanted == weight).map_or(value, |above| value / 2.0 + above / 2.0)
}
