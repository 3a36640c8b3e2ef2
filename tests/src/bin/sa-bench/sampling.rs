//! Samples several candidates in alternation and computes their medians.

use std::time::Duration;

use crate::measure::ResourceUsage;

pub trait Sample: Copy {
    fn compute_median(samples: Vec<Self>) -> Self;
}

impl Sample for Duration {
    fn compute_median(mut samples: Vec<Self>) -> Self {
        samples.sort();
        (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2
    }
}

impl Sample for ResourceUsage {
    fn compute_median(samples: Vec<Self>) -> Self {
        let compute_field_median = |get_field: fn(&Self) -> Duration| {
            Duration::compute_median(samples.iter().map(get_field).collect())
        };
        Self {
            wall_time: compute_field_median(|usage| usage.wall_time),
            total_time: compute_field_median(|usage| usage.total_time),
            cpu_time: compute_field_median(|usage| usage.cpu_time),
        }
    }
}

/// Samples each candidate `round_count` times, rotating the order each round, and returns the medians.
pub fn sample_medians<T: Sample, const N: usize>(
    round_count: usize,
    candidates: [&dyn Fn() -> T; N],
) -> [T; N] {
    let mut samples: [Vec<T>; N] = std::array::from_fn(|_| Vec::new());
    for round in 0..round_count {
        for offset in 0..N {
            let index = (round + offset) % N;
            samples[index].push(candidates[index]());
        }
    }
    samples.map(T::compute_median)
}
