# The grid behind the synthetic half of docs/findings.md. `make findings` writes the data, and runs
# this once for each condition and draw, with `data` replaced.
name: findings-synthetic
about: synthetic 0-1 rows
data:
  train: ../../datasets/generated/train.txt
  test: ../../datasets/generated/test.txt
  format: 0-1

solver: [sgd, newton]
bias: [off, on]
reweight: [none, balanced]
selector: [none, chi2-mass, chi2-pearson, chi2-counts, weight-threshold, centered-weight, scaled-weight]
keep: 5   # of 30 features, of which 10 matter
metric: auc   # with 95% in one class, accuracy could not tell selections apart
