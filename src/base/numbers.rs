/// The place of the first of the largest values.
pub fn first_largest<T: PartialOrd>(values: &[T]) -> usize {
    (0..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}

pub fn softmax(logits: &[f32]) -> Vec<f64> {
    let top = f64::from(logits[first_largest(logits)]);
    let weights: Vec<f64> = logits.iter().map(|&logit| (f64::from(logit) - top).exp()).collect();
    let sum: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / sum).collect()
}
