# Counts with a long tail, and a target that is linear in their logarithms.
# Ridge reaches an R² of 0.62 on the counts, and 0.87 on log(1 + count).
about: synthetic; Poisson counts
data:
  train: ../datasets/counts/train.csv
  test: ../datasets/counts/test.csv

model: ridge
transform: [none, log1p]
