# The study's central experiment (`make originals`): zeroing weights by chi-square, or by their size.
# Its threshold of 0.2 leaves 40 features, so the other scores get 40 too.
name: original-a1a
data:
  train: ../../datasets/original/svm_ala_train.txt
  test: ../../datasets/original/svm_ala_test.txt
  format: 0-1

solver: sgd
sgd: {min_gain: 0.01}
bias: off
chi2: [mass, pearson]
selector: [none, chi2, weight-threshold, centered-weight]
keep: 40
threshold: 0.2
refit: off
